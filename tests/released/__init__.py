"""What a release offers to programs, and the code that describes it. README.md explains the files."""
