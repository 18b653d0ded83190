package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"slices"
)

// chart draws a panel of bars for each outcome, three to a row, as SVG.
func chart(outcomes []outcome, caption string) []byte {
	const columns, width, label, longest, step, margin = 3, 310, 70, 160, 24, 16
	height := 60 + step*len(slices.MaxFunc(append([]outcome{{}}, outcomes...), func(a, b outcome) int {
		return len(a.entrants) - len(b.entrants)
	}).entrants)
	bottom := margin + height*((len(outcomes)+columns-1)/columns)

	var svg bytes.Buffer
	text := func(x, y int, style, content string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, style, html.EscapeString(content))
	}
	const plain, bold, faint = `fill="#1f2328"`, `fill="#1f2328" font-weight="bold"`, `fill="#59636e" font-size="12"`
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="13" role="img">`+"\n", columns*width+2*margin, bottom+3*margin)
	svg.WriteString("<title>Belay against other ways to reach a server</title>\n")
	// An image cannot know its page's colour, so it brings its own ground.
	svg.WriteString(`<rect width="100%" height="100%" rx="8" fill="#fff"/>` + "\n")
	for i, o := range outcomes {
		x, y := margin+i%columns*width, margin+i/columns*height
		meaning, figure := "median time, shorter is better", func(e *entrant) (float64, string) { return e.p50, seconds(e.p50) }
		if o.goal == throughput {
			meaning, figure = "calls a second, longer is better", func(e *entrant) (float64, string) { return e.rate, amount(e.rate, "") }
		}
		text(x, y+12, bold, o.name)
		text(x, y+30, faint, meaning)
		largest := 0.0
		for _, e := range o.entrants {
			if value, _ := figure(e); value > largest {
				largest = value
			}
		}
		for j, e := range o.entrants {
			top, length, shown := y+40+j*step, 0, "failed"
			if e.err == nil {
				var value float64
				value, shown = figure(e)
				length = max(1, int(value/largest*longest))
			}
			colour := cmp.Or(map[string]string{belay: "#0969da", direct: "#d1d9e0"}[e.name], "#818b98")
			text(x, top+13, plain, e.name)
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="18" fill="%s"/>`+"\n", x+label, top, length, colour)
			text(x+label+length+6, top+13, plain, shown)
		}
	}
	text(margin, bottom+margin/2, faint, "Belay runs session, pin and drift; direct is no gateway; baseline is a go-sdk proxy with no checks. Dates are the clients' MCP versions.")
	text(margin, bottom+margin*3/2+2, faint, caption)
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
