// A page outlasts its login. The user logs in again in another tab, and what was refused is sent again.
(() => {
  const ASK_MILLISECONDS = 1000;
  const { user } = document.documentElement.dataset;
  const box = document.getElementById("log-in-again");
  const served = document.getElementById("post-form").elements.csrfmiddlewaretoken?.value;
  let question, notice;

  /** Every login in this browser changes it. */
  const currentToken = () => document.cookie.split("; ").find((pair) => pair.startsWith("jobsite_csrf="))?.split("=")[1] ?? served;

  /** Whether this page's user is logged in. Work is never sent in the name of someone else. */
  async function isLoggedIn() {
    const response = await Jobsite.reach("/api/v1/me");
    const { name } = response.status === 401 ? {} : await Jobsite.replyOf(response);
    box.querySelector("[data-other]").hidden = !name || name === user;
    if (name !== user) return false;
    login.token = currentToken();
    notice?.remove();
    notice = null;
    return true;
  }

  async function ask() {
    box.showModal();
    while (box.open) {
      await new Promise((resolve) => setTimeout(resolve, ASK_MILLISECONDS));
      if (box.open && (await isLoggedIn().catch(() => false))) return box.close(), true;
    }
    return false;
  }

  function tell() {
    if (notice || box.open) return;
    notice = document.getElementById("login-ended").content.firstElementChild.cloneNode(true);
    Jobsite.enhance(document.getElementById("toasts").appendChild(notice));
  }

  const login = (Jobsite.login = {
    token: currentToken(),
    currentToken,

    /** Whether that is the answer to a request whose login has ended, or has been replaced since it got its token. */
    isOver: (status, token) => !!user && (status === 401 || (status === 403 && token !== currentToken())),

    /** Resolves once the user is logged in. What the page does by itself is `quiet`: it fails, and takes no focus. */
    async ensure({ quiet = false } = {}) {
      if (!user || (await isLoggedIn())) return;
      if (quiet) tell();
      else if (await (question ??= ask().finally(() => (question = null)))) return;
      throw Jobsite.failure([{ message: "Your login has ended.", hint: "Log in, and try again." }]);
    },
  });
})();
