for (const list of document.querySelectorAll(".list")) {
  const filters = list.querySelector(".filters");
  const search = filters.querySelector("input");
  const selects = [...filters.querySelectorAll("select")];
  const rows = [...list.querySelectorAll("tbody tr")].map((row) => ({ row, text: row.textContent.toLowerCase() }));

  for (const select of selects) {
    for (const name of new Set(rows.map(({ row }) => row.dataset[select.name]))) select.add(new Option(name));
  }
  const apply = () => {
    // A hash is found with or without its 0x.
    const wanted = search.value.trim().toLowerCase().replace(/^0x/, "");
    for (const { row, text } of rows) {
      row.hidden = !text.includes(wanted) || selects.some(({ name, value }) => value && value !== row.dataset[name]);
    }
    filters.querySelector("output").value = `${rows.filter(({ row }) => !row.hidden).length} of ${rows.length}`;
  };
  filters.addEventListener("input", apply);
  filters.hidden = false;
  apply();
}
