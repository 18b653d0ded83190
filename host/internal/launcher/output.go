package launcher

import (
	"fmt"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const keptLines = 8

// output logs what a plugin prints, and keeps the lines that may say why it ended.
type output struct {
	log hclog.Logger

	mu   sync.Mutex
	last []string
	// crashed is set by the first line of a Go crash. Its cause comes first, and
	// is kept in place of the end of the stacks.
	crashed bool
}

func (o *output) line(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.crashed && (strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")) {
		o.crashed, o.last = true, nil
	}
	level, message, fields := parseLine(line)
	if o.crashed {
		level = hclog.Error
	} else if len(o.last) == keptLines {
		o.last = o.last[1:]
	}
	if len(o.last) < keptLines {
		o.last = append(o.last, line)
	}
	o.log.Log(level, sdk.Printable(message), fields...)
}

func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.last) == 0 {
		return ""
	}
	text := "\nIts last output:"
	for _, line := range o.last {
		text += "\n  " + sdk.PrintableLines(fmt.Sprintf("%.300s", line))
	}
	return text
}

// parseLine reads a line of hclog's JSON, a line that begins like "[WARN]", or
// any other, which is information.
func parseLine(line string) (level hclog.Level, message string, fields []any) {
	if entry := rawjson.Value(line); entry.IsObject() && rawjson.Check(entry) == nil && entry.Get("@message").IsString() {
		for key, value := range entry.Members() {
			if strings.HasPrefix(key, "@") {
				continue
			}
			text := string(value)
			if value.IsString() {
				text = value.Text()
			}
			fields = append(fields, sdk.Printable(key), sdk.PrintableLines(text))
		}
		level, _ = parseLevel(entry.Get("@level").Text())
		return level, entry.Get("@message").Text(), fields
	}
	if name, rest, found := strings.Cut(line, "]"); found && strings.HasPrefix(name, "[") {
		if level, ok := parseLevel(name[1:]); ok {
			return level, strings.TrimSpace(rest), nil
		}
	}
	return hclog.Info, line, nil
}

func parseLevel(name string) (hclog.Level, bool) {
	if level := hclog.LevelFromString(name); level >= hclog.Trace && level <= hclog.Error {
		return level, true
	}
	return hclog.Info, false
}
