package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"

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
	// open counts the model's calls in flight. A finding about one of them, or
	// about a call inside it, waits in early for that call's line.
	open  int
	early []agent.Event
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
		p.open++
		p.tell(p.fill(cyan, "→", clip(e.Tool, p.width()), string(e.Arguments.Compact())))
	case agent.EventResult:
		p.result(e)
		p.release(e)
	case agent.EventFinding:
		p.explained[[2]string{e.Server, e.Tool}] = true
		if p.open > 0 {
			p.early = append(p.early, e)
		} else {
			p.finding(e)
		}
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

func (p *Printer) warn(text string) {
	if text = clip(text, 2000); isTerminal(p.progress) {
		text = strings.ReplaceAll(wordwrap.WrapString(text, uint(max(p.width()-2, 20))), "\n", "\n  ")
	}
	p.tell(p.paint(yellow, "! "+text))
}

func (p *Printer) finding(e agent.Event) { p.warn(cmp.Or(e.Plugin, "belay") + ": " + e.Reason) }

// release shows the findings that have waited for a result.
func (p *Printer) release(result agent.Event) {
	if result.Depth == 0 && result.Outcome != agent.OutcomeUnknown {
		p.open--
	}
	p.early = slices.DeleteFunc(p.early, func(e agent.Event) bool {
		due := p.open == 0 || e.CallID == result.CallID
		if due {
			p.finding(e)
		}
		return due
	})
}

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
	mark, color, head := "✓", green, clip(e.Tool, p.width())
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
