package codemode

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// output is what the model learns of a script. It can be read while the engine runs,
// so that the answer never waits for a stopped script to unwind.
type output struct {
	mu             sync.Mutex
	printed        strings.Builder
	value          string
	defined        bool
	started, ended int
}

// print adds a line, and reports whether the output is still within its limit.
func (o *output) print(line string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.printed.WriteString(clip(line, maxOutput) + "\n")
	return o.fits()
}

// setValue is like print for the returned value.
func (o *output) setValue(value string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.value, o.defined = value, true
	return o.fits()
}

func (o *output) fits() bool { return o.printed.Len()+len(o.value) <= maxOutput }

// called counts calls that have started and ended.
func (o *output) called(started, ended int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.started, o.ended = o.started+started, o.ended+ended
}

// result has a block for the value or the failure, and one for what was printed.
func (o *output) result(cause error) rawjson.Value {
	o.mu.Lock()
	defer o.mu.Unlock()
	result, text := rawjson.EmptyObject, o.value
	if !errors.Is(cause, errFinished) {
		result, text = result.With("isError", rawjson.True), cause.Error()
		// A model that does not know this would repeat the calls.
		if o.ended > 0 {
			text += fmt.Sprintf("\nCalls that had ended, and are not undone: %d.", o.ended)
		}
		if o.started > o.ended {
			text += fmt.Sprintf("\nCalls that were cancelled, and may have run: %d.", o.started-o.ended)
		}
	} else if !o.defined {
		text = "The script returned nothing."
	}
	blocks := []rawjson.Value{sdk.TextBlock(text)}
	if printed := o.printed.String(); printed != "" {
		if !o.fits() {
			printed = clip(printed, maxExcerpt)
		}
		blocks = append(blocks, sdk.TextBlock("Console:\n"+strings.TrimSuffix(printed, "\n")))
	}
	return result.With("content", rawjson.Array(blocks...))
}
