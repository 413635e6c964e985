"""Wires the service together, and runs it until it is told to stop."""

import logging
import socket
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Thread

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..events.database import only_service
from ..events.errors import Outage, QueuewhyError
from ..events.replica import copied_from
from ..events.sources.configuration import GivenScheduler
from ..explain.sharing import SHARED
from ..projector.ingestion import DEFAULT_CLUSTER
from ..projector.opening import ready_database
from ..projector.writing import Writing, open_writing
from .aggregated.app import TlsTellingProtocol, make_aggregated_app
from .aggregated.front_proxy import FRONT_PROXY, FrontProxy
from .cluster.client import Client
from .cluster.namespaces import Namespaces
from .cluster.reviews import ACCESS, Reviewer
from .cluster.supervisor import DISCOVERY, Supervisor, forbidden_kinds
from .health import STARTING, Health
from .readers import Turns
from .recording import WRITER, Writer
from .telling import Telling
from .term import Term
from .upkeep import PruningWriter, search_daily
from .web.access import Gate
from .web.app import make_app
from .web.certificate import Certificate

_LARGEST_HEAD = 32 * 1024
_LARGEST_AGGREGATED_HEAD = 1024 * 1024  # It has a header for each of the user's groups.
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
    webhooks: str | None = None
    aggregated_listen: tuple[str, int] | None = None
    token_audiences: tuple[str, ...] = ()
    sign_out_url: str | None = None


def serve(options: Options) -> None:
    has_writer = options.watch or options.log  # It makes the database ready itself.
    with nullcontext(options.db) if has_writer else ready_database(options.db) as db:
        _serve(replace(options, db=db))


def _serve(options: Options) -> None:
    health, cluster = Health(), options.cluster or DEFAULT_CLUSTER
    client = Client(options.kubeconfig, options.context) if options.watch or options.auth else None
    clients = {name: Client(path) for name, path in options.peers.items()} | ({cluster: client} if client else {})
    reviewers = {name: Reviewer(clients[name], options.access_cache, options.token_audiences) for name in clients}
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
        sign_out_url=options.sign_out_url,
        turns=Turns(writer.is_resting.wait) if writer else Turns(),
    )
    server = _server(options, make_app(gate, health, writer))
    with (
        _listening(options.host, options.port) as listener,
        _recording(options, client, writer, health) if writer else nullcontext(),
        _aggregating(options, client, gate, health),
    ):
        _log.info("Serving %s on %s", options.db, _url(options, listener))
        server.run([listener])


@contextmanager
def _aggregating(options: Options, client: Client | None, gate: Gate, health: Health) -> Generator[None]:
    """It has threads of its own, so that busy pages do not make the APIService unavailable."""
    if not (options.aggregated_listen and client):
        yield
        return
    front_proxy = FrontProxy(client)
    app = make_aggregated_app(gate, front_proxy)
    server = _server(options, app, TlsTellingProtocol, _LARGEST_AGGREGATED_HEAD, lambda: front_proxy.trust.authorities)
    with _listening(*options.aggregated_listen) as listener:
        health.report(FRONT_PROXY, STARTING)
        health.started(Thread(target=front_proxy.follow, args=[health], name=FRONT_PROXY, daemon=True))
        _log.info("Serving the aggregated API on %s", _url(options, listener))
        thread = health.started(Thread(target=server.run, args=[[listener]], name="aggregated server", daemon=True))
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()


def _server(
    options: Options,
    app: object,
    protocol: type[H11Protocol] = H11Protocol,
    largest_head: int = _LARGEST_HEAD,
    client_authorities: Callable[[], str | None] = lambda: None,
) -> uvicorn.Server:
    config = uvicorn.Config(
        app,  # pyright: ignore[reportArgumentType]
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http=protocol,
        ws="none",
        h11_max_incomplete_event_size=largest_head,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=5,
    )
    config.load()
    if options.tls_cert:
        config.ssl = Certificate(options.tls_cert, options.tls_key, client_authorities).context
    return uvicorn.Server(config)


def _url(options: Options, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    scheme, name = "https" if options.tls_cert else "http", f"[{host}]" if ":" in host else host
    return f"{scheme}://{name}:{port}"


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise QueuewhyError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _recording(options: Options, client: Client | None, writer: Writer, health: Health) -> Generator[None]:
    cluster, stop, opened = options.cluster or DEFAULT_CLUSTER, Event(), Future[None]()
    telling = Telling(options.db, options.log, cluster, options.post_events, options.webhooks)

    def watch(term: Term) -> None:
        assert client is not None
        given = options.given_scheduler, options.scheduler_namespace
        supervisor = Supervisor(client, term.recorded, term.tell, term.health, options.watch_timeout, *given)
        telling.start(term, client, Namespaces(client, health, cluster))
        term.health.started(Thread(target=supervisor.run, args=[term.ended], name=DISCOVERY, daemon=True))

    def write() -> None:  # A connection belongs to the thread that opened it.
        try:
            with only_service(options.db), open_writing(options.db, options.log) as writing:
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
