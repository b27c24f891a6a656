const MOST_OFFERED = 12;

// Without letter case or accents, so that "sao" finds "São".
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

// Finds places by their labels, such as "Cook, Illinois (17031)".
class Search {
  constructor(labels) {
    Object.assign(this, { labels, plain: labels.map(plain) });
  }

  // The places whose label has every word that was typed.
  containing(typed) {
    const words = plain(typed).split(/[\s,]+/);
    return this.plain.flatMap((label, place) => (words.every((word) => label.includes(word)) ? [place] : []));
  }

  // The places that the text may mean: those with that label, or else that id, or else that name, or else any.
  meant(typed) {
    const [text, found] = [plain(typed), this.containing(typed)];
    const tests = [
      (place) => this.labels[place] === typed,
      (place) => this.plain[place] === text || this.plain[place].endsWith(`(${text})`),
      (place) => [" (", ", "].some((next) => this.plain[place].startsWith(text + next)),
    ];
    return tests.map((test) => found.filter(test)).find((places) => places.length) ?? found;
  }

  // What to say of text that means no place, or several. `choose` is called with the one that is then clicked.
  doubt(typed, places, choose) {
    if (!places.length) return [tr("No place matches “{typed}”.", { typed })];
    const buttons = places.slice(0, MOST_OFFERED).map((place) => Object.assign(html("button", {}, this.labels[place]), { onclick: () => choose(place) }));
    return [tr("{count} places match “{typed}”.", { count: places.length, typed }), " ", places.length > MOST_OFFERED ? tr("Type more, or choose:") : tr("Choose:"), " ", ...buttons];
  }
}
