// The look of a PDF report. `pdf.py` defines `tones` before this, and calls these functions after it.
#let soft = luma(95)
#let rule = 0.4pt + luma(205)

#let report(title, body) = {
  set document(title: title)
  set page(paper: "a4", margin: (x: 22mm, y: 22mm), numbering: "1")
  set text(font: "Libertinus Serif", size: 10.5pt, lang: "en")
  set block(spacing: 0.8em)
  show math.equation: set text(size: 10pt, top-edge: "bounds", bottom-edge: "bounds")
  show link: set text(fill: rgb("#24519c"))
  show heading.where(level: 1): set block(above: 1.8em, below: 0.9em)
  block(below: 1em, text(size: 22pt, weight: "bold", title))
  body
}

#let code(content) = text(font: "DejaVu Sans Mono", size: 0.8em, content.replace(regex("[_/.]"), it => it.text + "\u{200b}"))
#let aside(content) = block(text(size: 0.87em, fill: soft, content))
#let badge(content, tone) = box(
  fill: tone.lighten(88%), radius: 6pt, inset: (x: 5pt), outset: (y: 2.5pt),
  text(size: 8.5pt, weight: "bold", fill: tone, content),
)

#let shrunk(content, width, height) = {
  let size = measure(content)
  let ratio = calc.min(1, width / size.width, height / size.height)
  if ratio < 1 { scale(ratio * 100%, reflow: true, box(width: size.width, content)) } else { content }
}
#let fit(line) = context box(shrunk(line, 128mm, 230mm))
#let formula(..lines) = lines.pos().join([#linebreak()#h(1em)])
#let picture(svg) = context {
  let drawing = image(bytes(svg), format: "svg")
  let size = measure(drawing)
  let width = size.width * calc.min(0.62, 160mm / size.width, 225mm / size.height)
  box(baseline: 100%, inset: (right: 4mm, bottom: 3mm), image(bytes(svg), format: "svg", width: width))
}

#let fields(tone, ..cells) = block(
  width: 100%,
  ..if tone != none { (fill: tone.lighten(94%), radius: 3pt, inset: (y: 6pt), outset: (x: 4pt)) },
  for (label, content) in cells.pos().chunks(2) {
    block(spacing: 0.75em, par(hanging-indent: 20mm, box(width: 20mm, text(size: 0.87em, fill: soft, label)) + content))
  },
)

#let step(number, depth, words, formula) = block(inset: (left: depth * 1.1em), par(
  hanging-indent: 1.6em,
  text(fill: soft, number) + h(0.9em) + words + h(1em, weak: true) + "\u{200b}" + formula,
))

#let listing(shares, header, ..cells) = text(size: if shares.len() > 4 { 0.8em } else { 0.93em }, table(
  columns: shares, stroke: (bottom: rule, rest: none), inset: (left: 0pt, right: 6pt, y: 4.5pt),
  table.header(..header.map(title => text(fill: soft, weight: "bold", title))),
  ..cells,
))

#let anchored(anchor, content) = if anchor == none { content } else [#content#anchor]
#let section(level, anchor, title, body) = anchored(anchor, heading(level: level, title)) + body

#let card(level, anchor, title, body, verdict, tone) = {
  let is-claim = level <= 2
  let head = block(sticky: true, grid(
    columns: (1fr, auto), gutter: 1em,
    anchored(anchor, heading(level: level, bookmarked: is-claim, text(size: if is-claim { 11.5pt } else { 10.5pt }, title))),
    badge(verdict, tone),
  ))
  if is-claim {
    block(width: 100%, above: 1.8em, stroke: (left: 1.6pt + tone), inset: (left: 9pt, y: 2pt), head + body)
  } else {
    block(width: 100%, above: 1em, stroke: (top: rule), inset: (top: 7pt), head + body)
  }
}
