// Swagger UI on this server's description.
import "/assets/address.js";

globalThis.SwaggerUIBundle({
  url: "/openapi.json",
  domNode: document.querySelector("main"),
  deepLinking: true,
  validatorUrl: null,
});
