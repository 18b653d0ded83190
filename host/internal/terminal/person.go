package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// The answers to an elicitation.
const (
	accept  rawjson.Value = `{"action":"accept"}`
	decline rawjson.Value = `{"action":"decline"}`
	dismiss rawjson.Value = `{"action":"cancel"}`
)

// Person is whoever is at the terminal.
type Person struct {
	// Present is set when standard input is a terminal.
	Present bool

	screen *Screen
	out    *os.File
	keys   keyboard
	// turn is held for a whole question, since parallel calls ask at once.
	turn chan struct{}
}

// NewPerson returns the person who types into in.
func NewPerson(s *Screen, in *os.File) *Person {
	p := &Person{Present: isTerminal(in), screen: s, out: s.progress, keys: keyboard{in: bufio.NewReader(in)}, turn: make(chan struct{}, 1)}
	if !isTerminal(s.progress) && isTerminal(s.out) {
		p.out = s.out
	}
	return p
}

// Capabilities declares elicitation only if there is someone to ask.
func (p *Person) Capabilities() rawjson.Value {
	if !p.Present {
		return rawjson.EmptyObject
	}
	return `{"elicitation":{"form":{},"url":{}}}`
}

// Notify implements [gateway.Peer]. Servers' progress and logs are not shown.
func (*Person) Notify(context.Context, string, rawjson.Value) {}

// Ask implements [gateway.Peer].
func (p *Person) Ask(ctx context.Context, method string, params rawjson.Value) (answer rawjson.Value, err error) {
	if method != wire.Elicit || !p.Present {
		return "", wire.Errorf(wire.MethodNotFound, "this client does not offer %s", method)
	}
	err = p.attend(ctx, func() (err error) {
		p.keys.waiting(ctx) // what was typed before a question does not answer it
		if params.Get("_meta", gateway.ApprovalMeta).Bool() {
			fmt.Fprintln(p.out, p.screen.paint(yellow, "? ")+sdk.PrintableLines(params.Get("message").Text()))
			answer, err = p.confirm(ctx, "Approve?", accept.With("content", rawjson.EmptyObject))
		} else {
			answer, err = p.elicit(ctx, params)
		}
		return err
	})
	if errors.Is(err, io.EOF) {
		return dismiss, nil
	}
	return answer, err
}

// Prompt reads the next prompt of a chat. Pasted lines are one prompt, and so are
// those that end in a backslash. At Ctrl-D the error is io.EOF.
func (p *Person) Prompt(ctx context.Context) (prompt string, err error) {
	err = p.attend(ctx, func() error {
		for label := "> "; ; {
			line, err := p.read(ctx, label)
			if err != nil {
				return err
			}
			text, more := strings.CutSuffix(strings.Join(append([]string{line}, p.keys.waiting(ctx)...), "\n"), `\`)
			if prompt += text + "\n"; more {
				label = "  "
			} else if prompt = strings.TrimSpace(prompt); prompt != "" {
				return nil
			}
		}
	})
	return prompt, err
}

// attend gives talk the screen and the keyboard.
func (p *Person) attend(ctx context.Context, talk func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	defer p.screen.hold()()
	return talk()
}

func (p *Person) read(ctx context.Context, label string) (string, error) {
	io.WriteString(p.out, p.screen.paint(bold, label))
	line, err := p.keys.line(ctx)
	if err != nil {
		fmt.Fprintln(p.out)
	}
	return line, err
}

// confirm returns yes if the person says so.
func (p *Person) confirm(ctx context.Context, question string, yes rawjson.Value) (rawjson.Value, error) {
	for {
		line, err := p.read(ctx, question+" [y/N] ")
		if err != nil {
			return "", err
		}
		switch strings.ToLower(strings.TrimSpace(line)) {
		case "y", "yes":
			return yes, nil
		case "", "n", "no":
			return decline, nil
		}
	}
}

// Tell shows an error that does not end the chat.
func (p *Person) Tell(err error) {
	p.screen.line(p.out, p.screen.paint(red, "✗ "+sdk.PrintableLines(err.Error())))
}
