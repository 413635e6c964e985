"""A message to a hook, and its two formats."""

import json
import re
import time
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

from ...events.times import format_time
from ...explain.answers.findings import Finding
from ...explain.answers.notices import Notice
from ...explain.wording import rows, say
from .config import Hook

_LONGEST_PARAGRAPH = 3000  # Slack refuses a longer section.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# The places at which a chat would see a mention or a link. Some that take Slack's format read its text as Markdown.
_WITHIN_MARKUP = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=\])(?=\()|(?<=www)(?=\.)", re.IGNORECASE)
_INVISIBLE = "\N{ZERO WIDTH SPACE}"


class Message(NamedTuple):
    id: str
    type: str
    source: str
    subject: str
    time: int
    data: dict[str, Any]
    paragraphs: list[str]


class Body(NamedTuple):
    content_type: str
    content: bytes


def about_job(notice: Notice, id: str) -> Message:
    subject = f"{notice.namespace}/{notice.workload.job or notice.workload.name}"
    return Message(
        id=id,
        type=f"job.{notice.kind}",
        source=_source(notice.cluster, notice.scheduler),
        subject=subject,
        time=int(notice.time.timestamp()),
        data=notice.model_dump(mode="json"),
        paragraphs=[text for _, text in rows("notices.of_job", notice)],
    )


def about_finding(finding: Finding, id: str, cluster: str, scheduler: str, time: int) -> Message:
    return Message(
        id=id,
        type="finding",
        source=_source(cluster, scheduler),
        subject=finding.code,
        time=time,
        data={"schemaVersion": 1, "cluster": cluster, "scheduler": scheduler, **finding.model_dump(mode="json")},
        paragraphs=[text for _, text in rows("notices.of_finding", cluster, finding)],
    )


def trial(hook: Hook) -> Message:
    summary = say("notices.trial", hook.name)
    data = {"schemaVersion": 1, "summary": summary}
    return Message(str(uuid4()), "trial", "/queuewhy", hook.name, int(time.time()), data, [summary])


def body_for(hook: Hook, message: Message) -> Body:
    if hook.format == "slack":
        return Body("application/json", json.dumps(_for_slack(message)).encode())
    return Body("application/cloudevents+json", json.dumps(_as_cloud_event(message)).encode())


def _source(cluster: str, scheduler: str) -> str:
    return f"/queuewhy/{quote(cluster, safe='')}/{scheduler}"


def _as_cloud_event(message: Message) -> dict[str, object]:
    return {
        "specversion": "1.0",
        "id": message.id,
        "source": message.source,
        "type": f"queuewhy.{message.type}",
        "subject": message.subject,
        "time": format_time(message.time),
        "datacontenttype": "application/json",
        "data": message.data,
    }


def _for_slack(message: Message) -> dict[str, object]:
    """Slack shows the blocks, and the text in a notification."""
    paragraphs = list(map(_inert, message.paragraphs))
    return {
        "text": "\n".join(paragraphs),
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}} for text in paragraphs
        ],
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _inert(text: str) -> str:
    escaped = _WITHIN_MARKUP.sub(_INVISIBLE, text).translate(_ENTITIES)
    if len(escaped) <= _LONGEST_PARAGRAPH:
        return escaped
    return re.sub(r"&\w*$", "", escaped[: _LONGEST_PARAGRAPH - 1]) + "…"
