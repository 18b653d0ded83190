package codemode

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
	"modernc.org/quickjs"
)

// errFinished ends the context of a script that did not fail.
var errFinished = errors.New("finished")

// callTool makes a nested call.
type callTool func(ctx context.Context, tool string, args rawjson.Value) (rawjson.Value, error)

// script is one run of a model's code. Whatever ends it does so through end, and the
// first cause counts. Only its output is read outside the goroutine of its loop.
type script struct {
	limits   limits
	code     string
	callTool callTool
	ctx      context.Context
	end      context.CancelCauseFunc
	output   output

	// queue holds the calls that start when the code next waits, so a Promise.all
	// over more than max_calls makes none.
	queue     []request
	requested int
	// held is the size of the requests that have no reply yet.
	held    int
	settled bool
}

type request struct {
	id   int
	tool string
	args rawjson.Value
}

func (r request) size() int { return len(r.tool) + len(r.args) }

// reply is how a call ended. Its kind tells the prelude how to read the text.
type reply struct {
	request
	kind, text string
}

const (
	kindError = "error"
	kindText  = "text"
	kindJSON  = "json"
	// kindExact is JSON that may hold a large integer, and is slower to read.
	kindExact = "exact"
)

// loop is the event loop. It ends when the code has returned and its calls have ended.
func (s *script) loop(e *engine) {
	// The clock stops while the code waits: a call may be waiting for a person.
	left, since := s.limits.time, time.Now()
	clock := time.AfterFunc(left, func() { s.end(s.limits.outOfTime()) })
	defer clock.Stop()

	replies, open := make(chan reply, maxOpenCalls), 0
	err := share(func() error { return e.start(s.code) })
	for err == nil && s.ctx.Err() == nil && open+len(s.queue) > 0 {
		for ; len(s.queue) > 0 && open < maxOpenCalls; open++ {
			next := s.queue[0]
			s.queue[0], s.queue = request{}, s.queue[1:]
			s.output.called(1, 0)
			go func() { replies <- s.call(next) }()
		}
		clock.Stop()
		left -= time.Since(since)
		r := <-replies
		if s.ctx.Err() != nil {
			return
		}
		since = time.Now()
		clock.Reset(left)

		open, s.held = open-1, s.held-r.size()
		s.output.called(0, 1)
		if s.settled && r.kind == kindError {
			s.print("After the script returned, " + r.text)
		}
		err = share(func() error { return e.settle(r) })
	}

	thrown, _ := errors.AsType[*quickjs.Error](err)
	switch {
	case s.ctx.Err() != nil:
	case thrown != nil:
		s.threw(thrown.Error(), thrown.Stack)
	case err != nil:
		s.end(err)
	case s.settled:
		s.end(errFinished)
	case e.full():
		// Without memory, not even the failure could be reported.
		s.end(s.limits.outOfMemory())
	default:
		s.end(s.limits.neverSettles())
	}
}

func (s *script) call(r request) reply {
	var result rawjson.Value
	err := rawjson.Check(r.args)
	if err == nil {
		result, err = s.callTool(s.ctx, r.tool, r.args)
	}
	// A script sees only the structured content, and the model only the script's output.
	if notice := result.Get("_meta", sdk.NoticeKey).Text(); notice != "" {
		s.print(r.tool + ": " + clip(notice, maxExcerpt))
		// Its own block would keep a script from parsing the text.
		blocks := slices.Collect(result.Get("content").Elements())
		blocks = slices.DeleteFunc(blocks, func(block rawjson.Value) bool { return block.Get("text").Text() == notice })
		result = result.With("content", rawjson.Array(blocks...))
	}
	structured := result.Get("structuredContent")
	switch {
	case err != nil:
		return reply{r, kindError, fmt.Sprintf("%s failed: %v", r.tool, err)}
	case result.Get("isError").Bool():
		why := sdk.ResultText(result)
		if why == "" {
			why = string(structured)
		}
		return reply{r, kindError, r.tool + " failed: " + why}
	case !structured.Exists() || structured == rawjson.Null:
		return reply{r, kindText, sdk.ResultText(result)}
	case hasLongNumber(structured):
		return reply{r, kindExact, string(structured)}
	}
	return reply{r, kindJSON, string(structured)}
}

// hasLongNumber reports whether there are as many digits in a row as 2^53 has.
func hasLongNumber(value rawjson.Value) bool {
	digits := 0
	for _, c := range value.Bytes() {
		if c < '0' || c > '9' {
			digits = 0
		} else if digits++; digits == 16 {
			return true
		}
	}
	return false
}

// request queues a call, and returns its id.
func (s *script) request(tool string, args rawjson.Value) int {
	s.requested++
	r := request{s.requested, tool, args}
	s.held += r.size()
	switch {
	case s.requested > s.limits.calls:
		s.end(s.limits.outOfCalls())
	case s.held>>20 >= s.limits.memoryMB:
		s.end(s.limits.outOfMemory())
	default:
		s.queue = append(s.queue, r)
	}
	return r.id
}

func (s *script) print(line string) {
	if s.ctx.Err() == nil && !s.output.print(line) {
		s.end(errOutput)
	}
}

func (s *script) returned(value string, defined bool) {
	s.settled = true
	if defined && !s.output.setValue(value) {
		s.end(errOutput)
	}
}

var throwsNull = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(throw\b|reject\s*\()[\s("']*null\b`) })

func (s *script) threw(message, stack string) {
	var cause error
	switch message {
	case "null":
		// QuickJS throws null too, when it has no memory left for an error.
		if cause = errors.New("null was thrown"); !throwsNull().MatchString(s.code) {
			cause = s.limits.nullThrown()
		}
	case "InternalError: out of memory", "InternalError: out of memory in regexp execution",
		"SyntaxError: out of memory", "InternalError: string too long", "RangeError: invalid string length":
		cause = s.limits.outOfMemory()
	case "InternalError: stack overflow", "SyntaxError: stack overflow":
		cause = outOfStack()
	default:
		cause = errors.New(clip(message, maxExcerpt))
	}
	var number int
	_, place, _ := strings.Cut(stack, "<eval>:")
	if _, err := fmt.Sscanf(place, "%d", &number); err == nil && number > 0 {
		// A bracket that is never closed is found past the last line.
		lines := strings.Split(s.code, "\n")
		number = min(number, len(lines))
		cause = fmt.Errorf("%w\nat line %d: %s", cause, number, clip(strings.TrimSpace(lines[number-1]), 200))
	}
	s.end(cause)
}
