// @ts-check
// Takes the source text from the private file beside the page, on the machine that has that file.
/* exported quoteSource */

/**
 * The private file calls this before the page reads its data.
 *
 * @param {string} page The mark of the page that the text belongs to. Another page of the same name gets none of it.
 * @param {Record<string, string>} sources The text of lines, by their numbers in that page.
 */
function quoteSource(page, sources) {
  const names = document.getElementById('names');
  if (names?.dataset.page !== page) return;
  names.textContent = JSON.stringify({ ...JSON.parse(names.textContent ?? ''), sources });
}
