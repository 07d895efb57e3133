"""A browser whose requests reach an `InProcessDashboard` directly, with no socket."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from mimetypes import guess_type
from urllib.parse import urlsplit

from browsing import InProcessDashboard
from surfgrade.daemon.web import drawing
from surfgrade.daemon.web.rendering import STATIC_FILES

TABLET = {"width": 820, "height": 1180}


@contextmanager
def page_of(browser, station):
    """A tablet's page, whose `web` is the dashboard. No script may fail, or ask another host."""
    faults = []
    with (
        closing(InProcessDashboard(station)) as web,
        ThreadPoolExecutor(1) as thread,  # Playwright's own thread has an event loop already
        browser.new_context(base_url="http://localhost", viewport=TABLET) as context,
    ):

        def answer(route, request):
            url = urlsplit(request.url)
            if url.netloc != "localhost":
                faults.append(request.url)
                return route.abort()
            if url.path.startswith("/static/"):
                file = STATIC_FILES[url.path.removeprefix("/static/")]
                return route.fulfill(body=file.read_bytes(), content_type=guess_type(file)[0])
            query = "" if url.path == "/parts/live" else url.query  # or it would wait for news
            sent = {"method": request.method, "headers": request.headers}
            body = request.post_data_json
            reply = thread.submit(web.ask, f"{url.path}?{query}", body, **sent).result()
            if reply.status_code >= 500:
                faults.append(request.url)
            return route.fulfill(
                status=reply.status_code, headers=dict(reply.headers), body=reply.content
            )

        web.dashboard.pictures.get = drawing.draw
        context.route("**/*", answer)
        page = context.new_page()
        page.web = web
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        try:
            yield page
        finally:
            page.unroute_all(behavior="ignoreErrors")
            context.unroute_all(behavior="ignoreErrors")
    assert not faults
