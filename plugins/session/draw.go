package session

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk"
)

const barWidth = 20

// Terminal colours.
const (
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

// row is a node at its place in the tree.
type row struct {
	*node
	// label is its branch and name, and indent continues the branches below it.
	label, indent string
	// outermost is the call at whose start its bar begins.
	outermost *node
}

// canvas is the text of a tree.
type canvas struct {
	text  []byte
	color bool
	agent string
	rows  []row
	// width is that of the widest label, and longest the time that fills a bar.
	width   int
	longest time.Duration
}

// draw returns a session as a tree. All that came from an event passes
// [sdk.Printable].
func draw(first *event, roots []*node, color bool) []byte {
	c := &canvas{color: color, agent: first.Agent, longest: 1}
	c.printf("%s  agent %s  caller %s  %s\n\n", sdk.Printable(first.SessionID), cell(first.Agent), cell(first.Caller),
		first.Time.Local().Format(time.DateTime))
	for _, root := range roots {
		c.place(root, root, "", "")
	}
	for _, r := range c.rows {
		if r.Method == sdk.MethodFinding {
			c.printf("%s  %s%s\n", c.clock(r), r.label, c.paint(yellow, "! "+cell(r.Plugin)+": "+sdk.Printable(r.Message)))
		} else {
			c.drawCall(r)
		}
	}
	return c.text
}

func (c *canvas) place(n, outermost *node, branch, indent string) {
	r := row{node: n, label: branch, indent: indent + "   ", outermost: outermost}
	if n.Method != sdk.MethodFinding {
		r.label += c.name(n)
		c.width, c.longest = max(c.width, utf8.RuneCountInString(r.label)), max(c.longest, n.end().Sub(outermost.start))
	}
	if len(n.children) > 0 {
		r.indent = indent + "│  "
	}
	c.rows = append(c.rows, r)
	for i, child := range n.children {
		if i+1 < len(n.children) {
			c.place(child, outermost, indent+"├─ ", indent+"│  ")
		} else {
			c.place(child, outermost, indent+"└─ ", indent+"   ")
		}
	}
}

func (c *canvas) name(n *node) string {
	name := cell(n.Tool)
	if n.Server != "" {
		name = cell(n.Server) + "/" + name
	}
	if n.Agent != c.agent {
		name = cell(n.Agent) + ": " + name
	}
	return name
}

func (c *canvas) drawCall(r row) {
	tint := yellow
	switch r.Outcome {
	case sdk.OutcomeOK:
		tint = green
	case sdk.OutcomeError, sdk.OutcomeDenied:
		tint = red
	}
	c.printf("%s  %-*s  %s %9s  %s", c.clock(r), c.width, r.label, c.bar(r, tint), rounded(r.duration()), c.paint(tint, cell(r.Outcome)))
	if r.Round > 0 {
		c.printf(" (%d rounds)", r.Round+1)
	}
	if r.Intent != "" {
		c.printf("  %s", c.paint(faint, "“"+sdk.Printable(clip(r.Intent, 200))+"”"))
	}
	c.printf("\n")
	if r.Reason != "" {
		c.printf("%*s  %s%s\n", len(time.TimeOnly), "", r.indent, c.paint(red, sdk.Printable(r.Reason)))
	}
}

// bar shows when in its outermost call a call ran. All bars have one scale, and
// the pauses between outermost calls take no room.
func (c *canvas) bar(r row, tint string) string {
	column := func(t time.Time) int {
		return int(float64(t.Sub(r.outermost.start)) / float64(c.longest) * barWidth)
	}
	from := min(max(column(r.start), 0), barWidth-1)
	to := min(max(column(r.end()), from+1), barWidth)
	return c.paint(faint, strings.Repeat("·", from)) + c.paint(tint, strings.Repeat("█", to-from)) + c.paint(faint, strings.Repeat("·", barWidth-to))
}

func (c *canvas) clock(r row) string { return c.paint(faint, r.start.Local().Format(time.TimeOnly)) }

func (c *canvas) paint(tint, text string) string {
	if !c.color || text == "" {
		return text
	}
	return "\x1b[" + tint + "m" + text + "\x1b[0m"
}

func (c *canvas) printf(format string, args ...any) { c.text = fmt.Appendf(c.text, format, args...) }

func rounded(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	case d < time.Minute:
		return fmt.Sprintf("%.2fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// cell makes a name fit for a column.
func cell(name string) string { return cmp.Or(sdk.Printable(clip(name, 64)), "-") }
