"""Chromium through Playwright and Firefox through Marionette, behind the same few verbs."""

import re
import socket
import time
from contextlib import contextmanager

# Firefox asks its maker for settings, unless it can look up no name.
OFFLINE = {
    "network.dns.disabled": True,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
}


class Browser:
    def wait(self, condition, timeout_s=90):
        deadline = time.monotonic() + timeout_s
        while not self.value(f"Boolean({condition})"):
            assert time.monotonic() < deadline, f"{condition}: {self.value('document.body.innerText')}"
            time.sleep(0.1)

    def text(self, selector):
        return self.value(f"document.querySelector({selector!r}).textContent").replace("\xa0", " ")

    def click(self, selector):
        box = self.value(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        self.drag([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def drag(self, *points, release=True):
        self.move(*points[0])
        self.button(down=True)
        for point in points[1:]:
            self.move(*point)
        if release:
            self.button(down=False)


class Chromium(Browser):
    def __init__(self, page):
        self.page, self.go, self.value, self.move = page, page.goto, page.evaluate, page.mouse.move
        self.reload = page.reload

    def button(self, *, down):
        self.page.mouse.down() if down else self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)


class Firefox(Browser):
    def __init__(self, marionette):
        self.marionette, self.go, self.reload = marionette, marionette.navigate, marionette.refresh

    def value(self, expression):
        return self.marionette.execute_script(f"return {expression}", sandbox=None)

    def _mouse(self):
        return self.marionette.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})

    def move(self, x, y):
        self._mouse().pointer_move(round(x), round(y)).perform()

    def button(self, *, down):
        (self._mouse().pointer_down() if down else self._mouse().pointer_up()).perform()

    def press(self, *keys):
        from marionette_driver.keys import Keys

        keyboard = self.marionette.actions.sequence("key", "keyboard")
        for key in keys:
            held = [
                part if len(part) == 1 else getattr(Keys, re.sub("^(ARROW|BACK)", r"\1_", part.upper()))
                for part in key.split("+")
            ]
            for part in held:
                keyboard.key_down(part)
            for part in reversed(held):
                keyboard.key_up(part)
        keyboard.perform()


@contextmanager
def chromium(program, _):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        yield Chromium(browser.new_page(viewport={"width": 1366, "height": 768}))


@contextmanager
def firefox(program, workspace):
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    marionette = Marionette(
        "127.0.0.1",
        port,
        bin=program("firefox-esr"),
        headless=True,
        prefs=OFFLINE,
        workspace=str(workspace),
        gecko_log=str(workspace / "log"),
        startup_timeout=300,
    )
    try:
        marionette.start_session()
        marionette.set_window_rect(width=1366, height=850)
        yield Firefox(marionette)
    finally:
        marionette.cleanup()
