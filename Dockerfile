FROM node:24-trixie-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-trixie-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/docs docs
RUN chmod +x dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/toolpin
RUN install -d -o 1000 -g 1000 -m 700 /var/lib/toolpin
ENV NODE_ENV=production TOOLPIN_HOST=0.0.0.0 TOOLPIN_STORE=/var/lib/toolpin
# The image's `node` user. Kubernetes can only tell that a user is not root from its number.
USER 1000:1000
VOLUME /var/lib/toolpin
EXPOSE 8787 8788
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.TOOLPIN_ADMIN_PORT || 8788}/healthz`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["toolpin"]
CMD ["serve"]
