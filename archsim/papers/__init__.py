"""Two papers' machines, mappings and studies. They plug in as any other package would."""
