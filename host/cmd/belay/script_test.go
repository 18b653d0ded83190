package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"belay": main, "server": server, "counter": counter})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "take": take},
	})
}

// status N PROGRAM ARG… runs a program, which must exit with N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exited.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(got) != args[0] {
		ts.Fatalf("the exit status is %d, want %s", got, args[0])
	}
}

// take NAME KEY sets a variable to a member of the first object in stdout's array.
func take(ts *testscript.TestScript, _ bool, args []string) {
	for object := range rawjson.Own([]byte(ts.ReadFile("stdout"))).Elements() {
		ts.Setenv(args[0], object.Get(args[1]).Text())
		return
	}
	ts.Fatalf("stdout is no array of objects")
}

// server is an MCP server that lists the file which it is given. A call returns
// its argument "result", or else its arguments as text.
func server() {
	tools, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		m, _ := wire.Parse(rawjson.Value(lines.Text()))
		response := wire.Message{ID: m.ID}
		switch args := m.Params.Get("arguments"); m.Method {
		case wire.Initialize:
			response.Result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"server","version":"1"}}`
		case wire.ListTools:
			response.Result = `{"tools":` + rawjson.Own(tools).Compact() + `}`
		case wire.CallTool:
			response.Result = cmp.Or(args.Get("result"), sdk.TextResult(string(args)))
		default:
			response.Error = `{"code":-32601,"message":"method not found"}`
		}
		if m.IsRequest() {
			fmt.Println(string(response.Encode()))
		}
	}
}

// counter is a plugin that brings a command.
func counter() {
	count := func(ctx context.Context, _ struct{}, run *sdk.Run) error {
		catalog, err := run.ListTools(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintln(run.Stdout, len(catalog.Tools), run.Args)
		return sdk.Exit(3)
	}
	sdk.Plugin[struct{}]{Name: "counter", Version: "1.2.3", Commands: []sdk.Command[struct{}]{{Name: "tools", Summary: "Count the tools", Run: count}}}.Serve()
}
