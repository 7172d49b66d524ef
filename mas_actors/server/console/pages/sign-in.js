import { Refusal, tryToken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { actionForm, labelled } from "../lib/widgets.js";

export function signInPage() {
  // With no `name`, a field cannot end up in an address, even if the form were sent as it is.
  const token = h("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    autofocus: true,
  });
  const name = h("input", { maxlength: 200, autocomplete: "name" });
  const submit = async () => {
    try {
      await tryToken(token.value.trim());
    } catch (error) {
      const isWrong = error.code === "unauthorized";
      throw isWrong ? new Refusal(401, { message: "that is not this server's token" }) : error;
    }
    session.signIn(token.value.trim(), name.value.trim());
  };
  const fields = [
    labelled("Token", token, "The one in MAS_TOKEN, or the one that the server printed."),
    labelled("Your name", name, "Optional. It is recorded with your answers."),
  ];
  const form = actionForm({ fields, buttons: h("button.primary", {}, "Sign in"), submit });
  return { title: "Sign in", element: h("section.sign-in", {}, h("h1", {}, "Sign in"), form) };
}
