package codemode

import (
	"fmt"
	"time"
)

// The limits that no setting changes. The README states each of them.
const (
	defaultHits = 10
	maxHits     = 100
	maxQuery    = 4096
	// maxIndexes is the number of catalogs whose index is kept.
	maxIndexes = 8

	maxCode = 256 << 10
	// maxOutput is the bytes that a script returns and prints, together.
	maxOutput = 1 << 20
	// maxExcerpt is the bytes of an error's message, and of output past its limit.
	maxExcerpt = 4096
	// maxStack is about the number of JavaScript calls inside one another.
	maxStack = 5000
	// maxScripts is the number of scripts at once, for each depth of nesting.
	maxScripts = 64
	// maxOpenCalls is the number of one script's calls that run at once.
	maxOpenCalls = 128
)

// limits are the settings that bound one script.
type limits struct {
	time     time.Duration
	memoryMB int
	calls    int
}

// stopped is why a script was ended, as a sentence for the model.
type stopped string

func (s stopped) Error() string { return string(s) }

func stoppedf(format string, args ...any) error {
	return stopped("The script was stopped: " + fmt.Sprintf(format, args...))
}

func (l limits) outOfTime() error {
	return stoppedf("it ran for longer than time_limit (%v). Look for an endless loop or a slow regular expression.", l.time)
}

func (l limits) neverSettles() error {
	return stoppedf("it waits for a promise that nothing can settle, so it would never end within time_limit (%v).", l.time)
}

func (l limits) outOfMemory() error {
	return stoppedf("it needs more memory than memory_mb (%d). Hold less data at a time.", l.memoryMB)
}

func (l limits) nullThrown() error {
	return stoppedf("null was thrown. Unless the script did that itself, it needs more memory than memory_mb (%d). Hold less data at a time.", l.memoryMB)
}

func (l limits) outOfCalls() error {
	return stoppedf("it makes more calls than max_calls (%d). Split the work among several scripts.", l.calls)
}

func outOfStack() error {
	return stoppedf("stack overflow: it recursed past the stack limit of about %d calls.", maxStack)
}

var errOutput error = stopped("The script was stopped: what it returns and prints is over the output limit of 1 MiB. Give back only what you need.")
