# On a tag, builds the wheel, the image and the chart, and attaches them to a release.
# With the variable IMAGE and the secrets REGISTRY_USER and REGISTRY_PASSWORD, it also pushes the image.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      IMAGE: ${{ vars.IMAGE || 'queuewhy' }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}

      - name: Check that the tag is this version's
        run: |
          version=$(python3 -c 'import tomllib; print(tomllib.load(open("pyproject.toml", "rb"))["project"]["version"])')
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "The tag is not v$version." >&2; exit 1; }
          echo "VERSION=$version" >> "$GITHUB_ENV"

      - name: Build the image, and run the demo as the chart would run it
        run: |
          docker build --file deploy/Dockerfile --tag "$IMAGE:$VERSION" .
          docker run --rm --read-only --tmpfs /tmp --cap-drop ALL --network none "$IMAGE:$VERSION" demo
          mkdir dist
          docker save --output "dist/queuewhy-$VERSION-image.tar" "$IMAGE:$VERSION"
          gzip dist/*.tar

      - name: Build the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" wheel --no-deps --wheel-dir dist .

      - name: Package the chart, with the image's name
        run: |
          sed --in-place "s|^  repository: .*|  repository: $IMAGE|" deploy/chart/values.yaml
          helm lint --strict deploy/chart
          helm package deploy/chart --destination dist

      - name: Push the image
        if: vars.IMAGE != ''
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          printenv REGISTRY_PASSWORD | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
          docker push "$IMAGE:$VERSION"

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum queuewhy-* > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "CHANGELOG.md says what is new, and how to upgrade."
