"""What a Kubernetes client asks for beside the path: a form, a selection and a part of a list."""

import re
from typing import Annotated, NamedTuple

from fastapi import Depends, Header, HTTPException, Query

from ...explain.latest_jobs import JobName
from .objects import Included

_FIELD = re.compile(r"metadata\.(name|namespace)==?([^=,]+)")
_ABSENCE = re.compile(r"![\w./-]+|[\w./-]+\s*!=\s*[\w.-]*|[\w./-]+\s+notin\s*\(.*\)")
_BETWEEN_REQUIREMENTS = re.compile(r",(?![^(]*\))")
_TABLE = {"as=Table", "g=meta.k8s.io", "v=v1"}


def _table(
    accept: Annotated[str, Header()] = "",
    included: Annotated[Included, Query(alias="includeObject")] = "Metadata",
) -> Included | None:
    """None asks for the objects themselves. Clients list the forms that they take, the best first."""
    for form in (accept or "*/*").split(","):
        media, *parameters = (part.strip() for part in form.split(";"))
        if media in ("application/json", "application/*", "*/*"):
            if _TABLE.issubset(parameters):
                return included
            if not any(parameter.startswith("as=") for parameter in parameters):
                return None
    raise HTTPException(406, "Explanations are served as application/json, or in that as a Table of meta.k8s.io/v1.")


class ListOptions(NamedTuple):
    namespace: str | None
    name: str | None
    wants_labels: bool  # No explanation has any, so this selects none.
    limit: int  # 0 for none
    after: JobName

    def selects(self, job: JobName) -> bool:
        return not self.wants_labels and self.namespace in (None, job.namespace) and job > self.after


def _list_options(
    fields: Annotated[str, Query(alias="fieldSelector", max_length=1000)] = "",
    labels: Annotated[str, Query(alias="labelSelector", max_length=1000)] = "",
    limit: Annotated[int, Query(ge=0)] = 0,
    token: Annotated[str, Query(alias="continue", max_length=1000, pattern="^$|/")] = "",
    watch: bool = False,
) -> ListOptions:
    if watch:
        raise HTTPException(405)
    selected: dict[str, str] = {}
    for requirement in filter(None, fields.split(",")):
        match = _FIELD.fullmatch(requirement.strip())
        if not match or match[1] in selected:
            raise HTTPException(400, "A field selector can have metadata.name=NAME and metadata.namespace=NAME.")
        selected[match[1]] = match[2]
    requirements = filter(None, map(str.strip, _BETWEEN_REQUIREMENTS.split(labels)))
    wants_labels = not all(map(_ABSENCE.fullmatch, requirements))
    namespace, _, name = token.partition("/")
    return ListOptions(selected.get("namespace"), selected.get("name"), wants_labels, limit, JobName(namespace, name))


def token_after(job: JobName) -> str:
    """It names the last job given, so no job comes twice when others come and go. It grants nothing."""
    return "/".join(job)


Table = Annotated[Included | None, Depends(_table)]
Listing = Annotated[ListOptions, Depends(_list_options)]
