//go:build unix

package runtime

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const ctrlC, ctrlD = "\x03", "\x04"

// A console is belay in a pseudo-terminal.
type console struct {
	t      *testing.T
	keys   *os.File
	exited chan struct{}
	status int

	mu     sync.Mutex
	screen strings.Builder
	seen   int
}

func open(t *testing.T, dir, noColor string, args ...string) *console {
	t.Helper()
	cmd := e2e.Command(t, dir, args...)
	cmd.Env = append(cmd.Env, "TERM=xterm", "NO_COLOR="+noColor)
	keys, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	c := &console{t: t, keys: keys, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		_, _ = io.Copy(c, keys) // it ends with an error when the other side closes
		_ = cmd.Wait()
		c.status = cmd.ProcessState.ExitCode()
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-c.exited
		if keys.Close(); t.Failed() {
			t.Logf("the screen:\n%s", c.shown())
		}
	})
	return c
}

func (c *console) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.screen.Write(text)
}

func (c *console) shown() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.screen.String()
}

// at waits until text has appeared after what was last waited for, and then types.
func (c *console) at(text, typed string) {
	c.t.Helper()
	e2e.Eventually(c.t, "the screen shows "+text, func() bool { return strings.Contains(c.shown()[c.seen:], text) })
	c.seen += strings.Index(c.shown()[c.seen:], text) + len(text)
	if _, err := c.keys.WriteString(typed); err != nil && typed != "" {
		c.t.Fatal(err)
	}
}

func (c *console) ends(status int) {
	c.t.Helper()
	await(c.t, "belay exits", c.exited)
	expect.Equal(c.t, c.status, status)
}

// refunds is a server whose refund needs approval, and has a pin.
func refunds(t *testing.T) (*raw.Server, string) {
	s := newServer(t)
	s.Tool(`{"name":"refund","inputSchema":{"type":"object","properties":{"amount":{},"tenant":{}}}}`, text("refunded"))
	return s, s.Block("s", "allow = [\"refund\", \"hang\"]\nconfirm = [\"refund\"]\nparams = { refund = { tenant = { value = \"acme-pin\" } } }")
}

func TestAChatAsksForEachApproval(t *testing.T) {
	t.Parallel()
	s, block := refunds(t)
	p := replay(t, calls(`refund {"amount":5}`), says("Sent."), calls(`refund {"amount":5}`), says("Not sent."))
	c := open(t, e2e.Dir(t, agent("a", p, block)), "1", "run")
	c.at("> ", "refund\\\n")
	c.at("\n  ", "five\n")
	c.at("Allow a to call refund", "")
	c.at(`"amount": 5`, "")
	c.at("Approve? [y/N] ", "maybe\n")
	c.at("Approve? [y/N] ", "y\n")
	c.at("✓ refund", "")
	c.at("Sent.\r\n> ", "pasted\nagain\n")
	c.at("Approve? [y/N] ", "\n")
	c.at("Not sent.\r\n> ", ctrlD)
	c.ends(0)

	expect.Holds(t, c.shown(), "✗ refund denied", "tokens: 400 in")
	expect.Lacks(t, c.shown(), "acme-pin", "\x1b")
	expect.Equal(t, len(s.Received(wire.CallTool)), 1)
	expect.Equal(t, strings.Join(said(p.last(), "user"), "|"), "refund\nfive|pasted\nagain")
	expect.Holds(t, said(p.last(), "tool")[1], "did not approve")
}

func TestCtrlCStopsAnAnswerAndThenTheChat(t *testing.T) {
	t.Parallel()
	s, block := refunds(t)
	c := open(t, e2e.Dir(t, agent("a", replay(t, calls("hang"), calls("refund"), says("Back.")), block)), "", "run")
	c.at("> ", "wait\n")
	s.Wait(wire.CallTool, 1)
	c.at("hang", ctrlC)
	s.Wait(wire.Cancelled, 1)
	c.at("interrupted", "")
	c.at("> ", "pay\n")
	c.at("[y/N] ", ctrlC)
	c.at("interrupted", "")
	c.at("> ", "hello\n")
	c.at("Back.", "")
	c.at("> ", ctrlC)
	c.ends(0)
	expect.Equal(t, len(s.Received(wire.CallTool)), 1)
	expect.Holds(t, c.shown(), "\x1b[31m")
}

func TestWhatWasTypedAheadApprovesNothing(t *testing.T) {
	t.Parallel()
	s, block := refunds(t)
	c := open(t, e2e.Dir(t, agent("a", replay(t, calls("refund", "refund"), says("Done.")), block)), "1", "run", "go")
	c.at("Approve? [y/N] ", "y\ny\n")
	c.at("Approve? [y/N] ", ctrlD)
	c.ends(0)
	expect.Equal(t, len(s.Received(wire.CallTool)), 1)
}

func TestApprovalsComeFromEveryDepth(t *testing.T) {
	t.Parallel()
	const codemode = "plugin \"codemode\" {}\n"
	pay := script(`return await callTool("refund", {amount: 5})`)
	for name, c := range map[string]struct {
		source func(t *testing.T, block string) string
		args   []string
	}{
		"call": {func(t *testing.T, block string) string { return agent("payer", replay(t, ""), block) }, []string{"call", "refund", `{"amount":5}`}},
		"script": {func(t *testing.T, block string) string {
			return agent("payer", replay(t, pay, says("Done.")), codemode+block)
		}, []string{"run", "go"}},
		"script in a sub-agent in a script": {func(t *testing.T, block string) string {
			return agent("payer", replay(t, pay, says("Done.")), codemode+block) +
				agent("boss", replay(t, script(`return await callTool("payer", {task: "pay"})`), says("Done.")), codemode+`agents = ["payer"]`)
		}, []string{"run", "go"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, block := refunds(t)
			dir := e2e.Dir(t, c.source(t, block))
			stdout, stderr, _ := e2e.Run(t, dir, c.args...)
			expect.Holds(t, stdout+stderr, "there is nobody to ask")
			expect.Equal(t, len(s.Received(wire.CallTool)), 0)

			console := open(t, dir, "1", c.args...)
			console.at("Allow payer to call refund", "")
			console.at("Approve? [y/N] ", "yes\n")
			console.ends(0)
			expect.Equal(t, s.Wait(wire.CallTool, 1)[0].Args(), `{"amount":5,"tenant":"acme-pin"}`)
		})
	}
}

func TestAServersQuestionIsPutToThePerson(t *testing.T) {
	t.Parallel()
	const question = `{"message":"Who?\u001b[2J","_meta":{"belay/approval":true},"requestedSchema":{"type":"object","required":["age"],"properties":{
		"age":{"type":"integer","minimum":1},"plan":{"type":"string","enum":["free","paid"],"default":"free"},"note":{"type":"string"}}}}`
	for _, kind := range raw.ClientKinds {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			s := raw.Serve(t, kind)
			s.Tool("signup", func(r *raw.Request) rawjson.Value {
				question, answer := rawjson.Value(question).Compact(), r.Params.Get("inputResponses", "q")
				if !kind.Modern {
					answer = r.Ask(wire.Elicit, question).Get("result")
				} else if answer == "" {
					return `{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":` + question + `}}}`
				}
				return sdk.TextResult(string(answer))
			})
			p := replay(t, calls("signup"), says("Done."))
			c := open(t, e2e.Dir(t, agent("a", p, s.Block("crm", ""))), "1", "run", "go")
			c.at(`The server "crm" asks:`, "")
			c.at("age (integer): ", "0\n")
			c.at("age (integer): ", "42\n")
			c.at(`one of free, paid; default "free"): `, "\n")
			c.at("optional): ", "\n")
			c.at("[y/N] ", "y\n")
			c.ends(0)
			expect.Lacks(t, c.shown(), "\x1b", "Approve?")
			expect.Equal(t, said(p.last(), "tool")[0], `{"action":"accept","content":{"age":42,"plan":"free"}}`)
		})
	}
}
