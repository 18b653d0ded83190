package session

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk"
)

// What `output` can name.
const (
	outputFiles  = "files"
	outputStdout = "stdout"
	outputOTLP   = "otlp"
)

// An output takes a batch of events. After an error it is offered them again.
type output func(context.Context, iter.Seq[*event]) error

func (c *config) open() output {
	switch c.Output {
	case outputStdout:
		return printEvents
	case outputOTLP:
		return newExporter(c).export
	}
	return c.openJournal()
}

func (c *config) checkOutput() (mistakes []error) {
	switch c.Output {
	case outputOTLP:
		return c.checkEndpoint()
	case outputFiles, outputStdout:
		if c.Endpoint != "" || c.Headers != nil {
			return []error{sdk.At("output").Errorf("endpoint and headers are only for output = %q", outputOTLP)}
		}
		return nil
	}
	return []error{sdk.At("output").Errorf("There is no such output").Detail("Write %q, %q or %q.", outputFiles, outputStdout, outputOTLP)}
}

// noteOutput tells a command's user why new events are missing.
func (c *config) noteOutput(run *sdk.Run) {
	if c.Output == outputStdout || c.Output == outputOTLP {
		fmt.Fprintf(run.Stderr, "This agent's events go to %s, and this command reads only those in files.\n", c.Output)
	}
}

// printEvents writes a batch in one piece, so that no other output tears a line.
func printEvents(ctx context.Context, events iter.Seq[*event]) error {
	var lines bytes.Buffer
	if err := encode(new(jsontext.Encoder), &lines, events); err != nil {
		return err
	}
	_, err := sdk.Stdout(ctx).Write(lines.Bytes())
	return err
}

func encode(encoder *jsontext.Encoder, lines *bytes.Buffer, events iter.Seq[*event]) error {
	encoder.Reset(lines, lenient())
	for ev := range events {
		if err := json.MarshalEncode(encoder, ev); err != nil {
			return fmt.Errorf("encoding an event: %w", err)
		}
	}
	return nil
}
