/** Returns a function that calls `load` once, on first use. Each `import()` would resolve its specifier again. */
export function memoizeImport<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return () => {
    loading ??= load();
    return loading;
  };
}
