// Swagger UI on this server's description.
import "/assets/address.js";

globalThis.SwaggerUIBundle({
  url: "/openapi.json",
  domNode: document.querySelector("main"),
  deepLinking: true,
  // It takes minutes over a recording.
  syntaxHighlight: false,
  validatorUrl: null,
});
