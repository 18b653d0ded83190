package wire

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belay-mcp/belay/host/internal/limit"
)

// readers returns text whole, and a byte at a time.
func readers(text string) []io.Reader {
	return []io.Reader{iotest.DataErrReader(strings.NewReader(text)), iotest.OneByteReader(strings.NewReader(text))}
}

func FuzzLines(f *testing.F) {
	f.Add("\uFEFF{}\r\n\n \t\nready\n[1]")
	f.Add(strings.Repeat("x", 64<<10) + "\n{}\n")
	f.Fuzz(func(t *testing.T, text string) {
		var want []string
		for line := range strings.Lines(text) {
			if line = strings.Trim(strings.TrimPrefix(line, "\uFEFF"), " \t\r\n"); line != "" {
				want = append(want, line)
			}
		}
		for _, r := range readers(text) {
			var got []string
			lines := NewLineReader(r)
			for line, err := lines.Next(); err == nil; line, err = lines.Next() {
				got = append(got, string(line))
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestALineThatIsTooLongGivesItsIDAndTheNextIsRead(t *testing.T) {
	huge := strings.Repeat("x", limit.Message)
	for _, test := range []struct{ head, tail, id string }{
		{`{"id":"a","result":"`, `"}`, `"a"`},
		{`{"result":"`, `", "id": 7 }`, `7`},
		{`{"result":{"text":"`, `","id":7}}`, ``},
	} {
		lines := NewLineReader(io.MultiReader(strings.NewReader(test.head), strings.NewReader(huge), strings.NewReader(test.tail+"\n{}\n")))
		if id, err := lines.Next(); string(id) != test.id || !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s…%s gives the id %q and %v", test.head, test.tail, id, err)
		}
		if next, err := lines.Next(); next != "{}" {
			t.Errorf("the next line is %.20q: %v", next, err)
		}
	}
}

func events(r io.Reader) (all []string, lastID string) {
	var reader EventReader
	reader.Reset(r)
	for kind, data, err := reader.Next(); err == nil; kind, data, err = reader.Next() {
		all = append(all, kind+" "+string(data))
	}
	return all, reader.LastID
}

// standard reads a stream by the steps of the HTML standard. Like the reader, it
// leaves out an event that holds only space.
func standard(text string) (all []string, lastID string) {
	lines := regexp.MustCompile("\r\n|\r|\n").Split(strings.TrimPrefix(text, "\uFEFF"), -1)
	var kind, data, id string
	for _, line := range lines[:len(lines)-1] {
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			if strings.TrimSpace(data) != "" {
				all = append(all, cmp.Or(kind, "message")+" "+strings.TrimSuffix(data, "\n"))
			}
			kind, data, lastID = "", "", id
		case field == "event":
			kind = value
		case field == "data":
			data += value + "\n"
		case field == "id" && !strings.Contains(value, "\x00"):
			id = value
		}
	}
	return all, lastID
}

func FuzzEvents(f *testing.F) {
	f.Add("\uFEFFdata: a\r\n: comment\r\ndata:  b\r\n\r\nid: 1\ndata\n\nevent: endpoint\rdata:/x\r\rdata: unfinished\n")
	f.Add("data\ndata: a\n\n")
	f.Add("id: 1\n\nid: \x00\n\n")
	f.Add("\n\uFEFFdata: a\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		want, wantID := standard(text)
		for _, r := range readers(text) {
			if got, id := events(r); !slices.Equal(got, want) || id != wantID {
				t.Fatalf("got %q up to the id %q, want %q up to %q", got, id, want, wantID)
			}
		}
	})
}

func TestPrettyJSONIsWrittenAsOneMessage(t *testing.T) {
	const pretty, flat = "{\r\n\"a\":\r\"\\n\"\n}", `{  "a": "\n" }`
	var out strings.Builder
	lines := NewLineWriter(t.Context(), &out)
	err := lines.Write(t.Context(), []byte(pretty))
	if lines.Close(t.Context()); out.String() != flat+"\n" {
		t.Errorf("the line is %q: %v", out.String(), err)
	}
	if got, _ := events(bytes.NewReader(Event([]byte(pretty)))); !slices.Equal(got, []string{"message " + flat}) {
		t.Errorf("the events are %q", got)
	}
}
