"""The pipeline editor, as its tests drive it."""

from playwright.sync_api import expect


class Editor:
    def __init__(self, page):
        self.page = page
        self.canvas = page.get_by_role("group", name="Pipeline")
        self.form = page.get_by_role("region", name="Stage", exact=True)
        self.panel = page.get_by_role("region", name="Results")
        self.banner = page.locator("[data-banner]")
        self.verdict = page.locator("[data-command=problems]")
        self.engine = page.locator("[data-engine]")
        self.links = page.locator(".graph-edge")
        page.locator("#pipeline[data-ready]").wait_for()

    def stage(self, name):
        return self.page.locator(f"[data-stage='{name}']")

    def field(self, path):
        return self.form.locator(f"[data-path='{path}']")

    def stage_type(self, label):
        return self.page.get_by_role("complementary", name="Stage types").get_by_role("button", name=label, exact=True)

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def add(self, label, name=None, at=None):
        if at:
            self.stage_type(label).drag_to(self.canvas, target_position={"x": at[0], "y": at[1]})
        else:
            self.stage_type(label).click()
        if name:
            self.form.get_by_label("Stage name").fill(name)
            self.page.keyboard.press("Enter")

    def pick(self, path, value):
        """Choose what a picker offers."""
        # A new row's first picker opens by itself, and a click would close it.
        if not self.field(path).locator(".ts-wrapper.focus").count():
            self.field(path).locator(".ts-control").click()
        self.field(path).locator(f".option[data-value='{value}']").click()

    def enter(self, path, text):
        """Replace what a picker, a text box or a code editor holds."""
        self.field(path).locator(".ts-control, .code-editor, input.form-control").first.click()
        # A picker ignores keys until it has noticed its focus.
        expect(self.field(path).locator(".ts-wrapper:not(.input-active), .ts-wrapper.input-hidden")).to_have_count(0)
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(text)
        self.form.get_by_role("heading").first.click()

    def connect(self, source, target, port="out"):
        self.drag(self.page.locator(f"[data-cell-id='stage:{source}'] [port={port}]"), self.stage(target))

    def drag(self, start, end=None, by=(0, 0)):
        start.hover()
        box = (end or start).bounding_box()
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + box["width"] / 2 + by[0], box["y"] + box["height"] / 2 + by[1], steps=4)
        self.page.mouse.up()

    def expect_verdict(self, text):
        expect(self.verdict).to_have_text(text)

    def expect_toast(self, text):
        expect(self.page.locator("#toasts")).to_contain_text(text)
