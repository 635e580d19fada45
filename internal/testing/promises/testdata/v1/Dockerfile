FROM debian:trixie-slim AS base
RUN mkdir /root/.npm && echo cached > /root/.npm/file

FROM base
ARG VERSION
RUN echo $VERSION > /version && cp /version /scrap
RUN rm -rf /root/.npm /scrap
