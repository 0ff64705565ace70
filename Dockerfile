# The Label Studio backend. The pose weights are not in the image: the first start downloads them
# into /data/models, or you put them there.
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/maincharacter \
    uv sync --frozen --no-dev --no-editable --compile-bytecode --extra label-studio

FROM python:3.11-slim
COPY --from=build /opt/maincharacter /opt/maincharacter
RUN useradd --create-home maincharacter && install --directory --owner maincharacter /data
USER maincharacter
ENV PATH=/opt/maincharacter/bin:$PATH \
    MAINCHARACTER_MODELS=/data/models \
    MAINCHARACTER_STATE=/data/label-studio
VOLUME /data
EXPOSE 9090
ENTRYPOINT ["maincharacter"]
# It refuses to start without MAINCHARACTER_BACKEND_PASSWORD.
CMD ["label-studio", "serve", "--host", "0.0.0.0"]
