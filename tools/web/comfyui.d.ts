// ComfyUI serves these modules itself. web/host.js and web/main.js are the only files that import them.
declare module "*/scripts/app.js";
declare module "*/scripts/api.js";
