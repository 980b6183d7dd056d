"""Drives the annotation editor with real mouse and key events."""

from helpers.browser import drag_pointer


class EditorDriver:
    """The editor on a Playwright `page`. Positions are a time in seconds and a frequency in hertz."""

    def __init__(self, page):
        self.page = page
        self.root = page.locator(".editor")

    def wait_until_saved(self):
        self.page.wait_for_selector(".editor[data-state=saved] .stage[aria-busy=false]")
        return self

    def evaluate(self, expression):
        return self.root.evaluate(f"({{ editor }}) => {expression}")

    def locate_point(self, time_s, hz):
        canvas = self.page.locator("canvas.main")
        canvas.scroll_into_view_if_needed()
        bounds = canvas.bounding_box()
        x, y = self.evaluate(f"[editor.view.computeX({time_s}), editor.view.computeY({hz})]")
        return bounds["x"] + x, bounds["y"] + y

    def drag(self, start, end):
        drag_pointer(self.page, self.locate_point(*start), self.locate_point(*end))

    def click(self, time_s, hz):
        self.page.mouse.click(*self.locate_point(time_s, hz))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
