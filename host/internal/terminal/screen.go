// Package terminal shows a run to a person, and puts questions to them. Nothing
// that a model or a server wrote reaches the terminal as a control code.
package terminal

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"github.com/belay-mcp/belay/sdk"
)

// A style is the parameter of an SGR code.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// Screen is stdout and stderr, shared by all that is shown and asked.
type Screen struct {
	out, progress *os.File
	color         bool

	mu sync.Mutex
	// midLine says that streamed text has not ended its line.
	midLine bool
	// While a question is open, all else waits in held.
	asking bool
	held   []func()
	// err is the first failure to write to out.
	err error
}

// NewScreen returns a screen with results on out and all else on progress.
func NewScreen(out, progress *os.File, color bool) *Screen {
	return &Screen{out: out, progress: progress, color: color}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (s *Screen) paint(st style, text string) string {
	if !s.color || text == "" {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

func (s *Screen) width() int {
	if width, _, err := term.GetSize(int(s.progress.Fd())); err == nil && width > 0 {
		return width
	}
	return 120
}

func (s *Screen) show(write func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asking {
		s.held = append(s.held, write)
	} else {
		write()
	}
}

func (s *Screen) write(to *os.File, text string) {
	if _, err := to.WriteString(text); err != nil && to == s.out && s.err == nil {
		s.err = fmt.Errorf("cannot write the output: %w", err)
	}
}

// Err returns an error if a result could not be written.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// stream adds a piece of the model's text to out.
func (s *Screen) stream(text string) {
	if text != "" {
		s.show(func() {
			s.write(s.out, text)
			s.midLine = !strings.HasSuffix(text, "\n")
		})
	}
}

// endLine must be called with the lock held.
func (s *Screen) endLine() {
	if s.midLine {
		s.write(s.out, "\n")
		s.midLine = false
	}
}

func (s *Screen) line(to *os.File, text string) {
	s.show(func() {
		s.endLine()
		s.write(to, text+"\n")
	})
}

// hold keeps the screen for a question, until release is called.
func (s *Screen) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLine()
	s.asking = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, write := range s.held {
			write()
		}
		s.asking, s.held = false, nil
	}
}

// prose escapes only what would steer a terminal, so that an answer keeps its
// emoji, joiners and special spaces.
func prose(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\r':
		case unicode.IsControl(r) && r != '\n' && r != '\t', '\u202a' <= r && r <= '\u202e':
			out.WriteString(sdk.Printable(string(r)))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// clip returns the start of text as one printable line of at most width characters.
func clip(text string, width int) string {
	width = max(width, 8)
	start := fmt.Sprintf("%.*s", 8*width, text)
	line := []rune(sdk.Printable(strings.Join(strings.Fields(start), " ")))
	if len(line) > width || len(start) < len(text) {
		line = append(line[:min(len(line), width-1)], '…')
	}
	return string(line)
}
