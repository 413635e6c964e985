"""Wires the service together, and runs it until it is told to stop."""

import logging
import socket
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Thread

import uvicorn

from ..events.errors import Outage, QueuewhyError
from ..events.replica import copied_from
from ..events.sources.configuration import GivenScheduler
from ..explain.sharing import SHARED
from ..projector.ingestion import DEFAULT_CLUSTER
from ..projector.opening import ready_database
from ..projector.writing import Writing, open_writing
from .cluster.announcer import Announcer
from .cluster.client import Client
from .cluster.namespaces import Namespaces
from .cluster.reviews import ACCESS, Reviewer
from .cluster.supervisor import DISCOVERY, Supervisor, forbidden_kinds
from .health import STARTING, Health
from .recording import WRITER, Writer
from .term import Term
from .upkeep import PruningWriter, search_daily
from .web.access import Gate
from .web.app import make_app
from .web.certificate import Certificate

_LARGEST_HEAD = 32 * 1024
_MOST_CONNECTIONS = 500
_log = logging.getLogger("queuewhy")


@dataclass(frozen=True)
class Options:
    db: Path
    log: str | None
    cluster: str | None
    host: str
    port: int
    watch: bool
    auth: bool
    kubeconfig: str | None
    context: str | None
    peers: dict[str, str]  # the kubeconfig of each other cluster
    given_scheduler: GivenScheduler | None
    scheduler_namespace: str | None
    post_events: bool
    tls_cert: str | None
    tls_key: str | None
    checkpoint_interval: str | None
    access_cache: int
    watch_timeout: int
    record_labels: tuple[str, ...] = ()
    prices: dict[str, float] | None = None
    retain: int | None = None  # seconds


def serve(options: Options) -> None:
    has_writer = options.watch or options.log  # It makes the database ready itself.
    with nullcontext(options.db) if has_writer else ready_database(options.db) as db:
        _serve(replace(options, db=db))


def _serve(options: Options) -> None:
    health, cluster = Health(), options.cluster or DEFAULT_CLUSTER
    client = Client(options.kubeconfig, options.context) if options.watch or options.auth else None
    clients = {name: Client(path) for name, path in options.peers.items()} | ({cluster: client} if client else {})
    reviewers = {name: Reviewer(clients[name], options.access_cache) for name in clients}
    namespaces = {name: Namespaces(clients[name], health, name) for name in clients}
    writer = (
        Writer(cluster if options.watch else None, health, options.record_labels)
        if options.watch or options.log
        else None
    )
    if options.retain:
        writer = PruningWriter(cluster, health, options.record_labels, options.retain)
    if writer:
        SHARED.yield_to(lambda: writer.lag[1] > 0)
    Thread(target=search_daily, args=[options.db], name="search for damage", daemon=True).start()

    if options.auth:
        health.report(ACCESS, STARTING)
        health.started(Thread(target=reviewers[cluster].keep_checking, args=[health], name=ACCESS, daemon=True))
    gate = Gate(
        options.db,
        cluster if options.auth or options.watch else options.cluster,
        reviewers if options.auth else None,
        namespaces,
        options.checkpoint_interval,
        writer.watched_until if writer else lambda _: None,
        lambda name: forbidden_kinds(health) if name == cluster else [],
        options.prices,
    )
    server = _server(options, make_app(gate, health, writer))
    with (
        _listening(options) as listener,
        _recording(options, client, writer, health) if writer else nullcontext(),
    ):
        host, port = listener.getsockname()[:2]
        scheme = "https" if options.tls_cert else "http"
        _log.info("Serving %s on %s://%s:%s", options.db, scheme, f"[{host}]" if ":" in host else host, port)
        server.run([listener])


def _server(options: Options, app: object) -> uvicorn.Server:
    config = uvicorn.Config(
        app,  # pyright: ignore[reportArgumentType]
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http="h11",
        ws="none",
        h11_max_incomplete_event_size=_LARGEST_HEAD,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=5,
    )
    config.load()
    if options.tls_cert:
        config.ssl = Certificate(options.tls_cert, options.tls_key).context
    return uvicorn.Server(config)


def _listening(options: Options) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        raise QueuewhyError(f"Cannot listen on {options.host}:{options.port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _recording(options: Options, client: Client | None, writer: Writer, health: Health) -> Generator[None]:
    cluster, stop, opened = options.cluster or DEFAULT_CLUSTER, Event(), Future[None]()

    def watch(term: Term) -> None:
        assert client is not None
        given = options.given_scheduler, options.scheduler_namespace
        supervisor = Supervisor(client, term.recorded, term.tell, term.health, options.watch_timeout, *given)
        if options.post_events:
            announcer = Announcer(client, Namespaces(client, health, cluster), options.db, cluster)
            term.health.started(Thread(target=announcer.run, args=[term.ended], name="events", daemon=True))
        term.health.started(Thread(target=supervisor.run, args=[term.ended], name=DISCOVERY, daemon=True))

    def write() -> None:  # A connection belongs to the thread that opened it.
        try:
            with open_writing(options.db, options.log) as writing:
                writing.take_lead()
                _catch_up(writing)
                opened.set_result(None)
                writer.run(writing, stop, watch)
        except Exception as error:
            if opened.done():
                raise
            opened.set_exception(error)

    health.report(WRITER, STARTING)
    thread = health.started(Thread(target=write, name=WRITER, daemon=True))
    try:
        opened.result()
        yield
    finally:
        stop.set()
        thread.join()


def _catch_up(writing: Writing) -> None:
    """A copy that has followed the log before has the right address. It answers from what it has, and keeps trying."""
    try:
        writing.follow()
    except Outage:
        if not copied_from(writing.db):
            raise
        with writing.changes():  # This brings the read models up to date with the copy.
            pass
