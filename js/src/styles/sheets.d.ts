declare module "*.css"; // esbuild writes an imported sheet beside its bundle
