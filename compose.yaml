# Label Studio with the backend: see docs/label-studio.md. No password has a default.
services:
  label-studio:
    image: heartexlabs/label-studio:1.23.2
    ports: ["127.0.0.1:8080:8080"]
    volumes: [label-studio:/label-studio/data]
    restart: unless-stopped
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?the first user's e-mail address}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?the first user's password}
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      # The backend has a private address, which Label Studio would refuse to call.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""

  backend:
    build: .
    depends_on: [label-studio]
    ports: ["127.0.0.1:9090:9090"]
    volumes: [backend:/data]
    restart: unless-stopped
    environment:
      LABEL_STUDIO_URL: http://label-studio:8080
      # Empty until Label Studio runs and you have made a token, so start that service first.
      LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:-}
      MAINCHARACTER_BACKEND_PASSWORD: ${MAINCHARACTER_BACKEND_PASSWORD:?the backend's password}

volumes:
  label-studio:
  backend:
