package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay-mcp/belay/host/internal/agent"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Printer shows a run's events to a person.
type Printer struct {
	*Screen
	// Resumable says that the run will still be stored when Belay has exited.
	Resumable bool

	// streams is set when out is a terminal. If not, out gets only the answer.
	streams bool
	agent   string
	// unsaid is the text of a turn that has not ended, when it is not streamed.
	unsaid   strings.Builder
	answered bool
	// explained holds the servers and tools that a finding has been shown for.
	explained map[[2]string]bool
}

// NewPrinter returns a printer on a screen.
func NewPrinter(s *Screen) *Printer {
	return &Printer{Screen: s, streams: isTerminal(s.out), explained: map[[2]string]bool{}}
}

// Show shows an event.
func (p *Printer) Show(e agent.Event) {
	switch e.Type {
	case agent.EventStart:
		p.start(e)
	case agent.EventText:
		if p.streams {
			p.stream(prose(e.Text))
		} else {
			p.unsaid.WriteString(e.Text)
		}
	case agent.EventTurn:
		p.turn(e)
	case agent.EventCall:
		p.tell(p.fill(cyan, "→", sdk.Printable(e.Tool), string(e.Arguments.Compact())))
	case agent.EventResult:
		p.result(e)
	case agent.EventFinding:
		p.explained[[2]string{e.Server, e.Tool}] = true
		p.warn(cmp.Or(e.Plugin, "belay") + ": " + e.Reason)
	case agent.EventWithheld:
		if !p.explained[[2]string{e.Server, e.Tool}] {
			p.warn(e.Reason)
		}
	case agent.EventUnavailable, agent.EventWarning:
		p.warn(e.Reason)
	case agent.EventEnd:
		p.end(e)
	}
}

func (p *Printer) tell(line string) { p.line(p.progress, line) }

func (p *Printer) warn(text string) { p.tell(p.paint(yellow, "! "+clip(text, 2000))) }

func (p *Printer) start(e agent.Event) {
	p.agent = e.Agent
	about := " · " + e.Model
	if e.Scripted {
		about += " (the model is scripted: it replays this file)"
	}
	if e.Resumed {
		about += " · resumed"
	}
	p.tell(p.paint(bold, sdk.Printable(e.Agent)) + p.paint(faint, sdk.Printable(about)))
	p.tell(p.paint(faint, "session "+e.SessionID))
}

func (p *Printer) turn(e agent.Event) {
	p.unsaid.Reset()
	switch p.answered = e.Calls == 0; {
	case p.streams:
		p.show(p.endLine)
	case p.answered:
		p.line(p.out, paragraph(e.Text))
	case e.Text != "":
		p.tell(paragraph(e.Text))
	}
}

func paragraph(text string) string { return strings.TrimSuffix(prose(text), "\n") }

func (p *Printer) result(e agent.Event) {
	mark, color, head := "✓", green, sdk.Printable(e.Tool)
	if e.Agent != p.agent {
		head = sdk.Printable(e.Agent) + ": " + head
	}
	if e.Depth > 0 { // its start has no line, and its session shows that it has joined
		head += " " + clip(string(e.Arguments.Compact()), p.width()/4) + fmt.Sprintf(" in %.12s", e.SessionID)
	}
	if e.Outcome != sdk.OutcomeOK {
		mark, color, head = "✗", red, head+" "+e.Outcome
	}
	if e.Outcome != agent.OutcomeUnknown {
		head += " (" + duration(e.DurationMS) + ")"
	}
	p.tell(p.fill(color, strings.Repeat("  ", e.Depth)+mark, head, cmp.Or(e.Reason, summary(e.Result))))
}

// fill returns a line with as much of rest as fits. Why a call failed is worth a
// few more lines.
func (p *Printer) fill(color style, mark, head, rest string) string {
	room := p.width() - utf8.RuneCountInString(mark+head) - 3
	if color == red {
		room += 2 * p.width()
	}
	return strings.TrimRight(p.paint(color, mark)+" "+head+" "+p.paint(faint, clip(rest, room)), " ")
}

// summary returns the start of what a result holds.
func summary(result rawjson.Value) string {
	var parts []string
	for block := range result.Get("content").Elements() {
		if kind := block.Get("type").Text(); kind == "text" {
			parts = append(parts, block.Get("text").Text())
		} else {
			parts = append(parts, "["+strings.TrimSpace(kind+" "+cmp.Or(block.Get("uri"), block.Get("resource", "uri")).Text())+"]")
		}
		if len(parts) == 8 {
			break
		}
	}
	return cmp.Or(strings.Join(parts, " "), string(result.Get("structuredContent")))
}

func duration(ms float64) string {
	if ms < 1000 {
		return fmt.Sprintf("%.1f ms", ms)
	}
	return time.Duration(ms * float64(time.Millisecond)).Round(100 * time.Millisecond).String()
}

func (p *Printer) end(e agent.Event) {
	if p.unsaid.Len() > 0 { // an answer that broke off is none
		p.tell(paragraph(p.unsaid.String()))
	}
	if !p.answered && e.Text != "" { // the run had ended before it was resumed
		p.line(p.out, paragraph(e.Text))
	}
	used := fmt.Sprintf("tokens: %d in, %d out", e.Usage.Input, e.Usage.Output)
	if e.Usage.Cached > 0 {
		used += fmt.Sprintf(", %d of the input cached", e.Usage.Cached)
	}
	if p.Resumable {
		used += " · go on with --resume " + e.RunID
	}
	p.tell(p.paint(faint, used))
}
