// Swagger UI on the service's OpenAPI document.

// By itself it fills every field with a sample, such as a threshold of 0 or the consent reference
// "string", and sends the fields that are emptied. Here a request holds only what was entered.
const blankForms = () => ({
  components: { ParameterIncludeEmpty: () => null },
  wrapComponents: {
    RequestBody: (Original, { React }) => (props) => {
      const getSampleSchema = (field) => (field.get("type") === "array" ? [] : "");
      return React.createElement(Original, { ...props, fn: { ...props.fn, getSampleSchema } });
    },
  },
});

const ui = SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#docs",
  plugins: [blankForms],
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  onComplete() {
    const signedIn = sessionStorage.getItem("key");
    if (signedIn) ui.preauthorizeApiKey("key", signedIn);
  },
});
