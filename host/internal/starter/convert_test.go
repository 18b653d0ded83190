package starter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/starter"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// convert writes a client's file into a new folder, and converts it there.
func convert(t *testing.T, name, text string) (dir string, result starter.Result) {
	t.Helper()
	dir = t.TempDir()
	result, err := starter.Convert(dir, expect.Write(t, dir, name, text), "/bin/belay")
	if err != nil {
		t.Fatal(err)
	}
	return dir, result
}

func servers(t *testing.T, path string) []*config.Server {
	t.Helper()
	return load(t, path).Agents[0].Servers
}

func TestVSCode(t *testing.T) {
	dir, result := convert(t, ".vscode/mcp.json", "\uFEFF"+`{
		"inputs": [{"id": "api-key", "type": "promptString"}], // asked for once
		"servers": {
			/* a comment */
			"My Files": {"command": "npx", "args": ["${workspaceFolder}${/}kb", 8,], "env": {"A": "${env:TEST_A}", "B": null}, "envFile": ".env"},
			"crm": {"type": "http", "url": "https://crm.test//mcp", "headers": {"Authorization": "Bearer ${input:api-key}"}},
			"off": {"command": "x", "disabled": true},
		},
	} // the end`)
	t.Setenv("TEST_A", "a")
	t.Setenv("API_KEY", "k")
	got := servers(t, dir)
	expect.Equal(t, len(got), 2)
	expect.Equal(t, fmt.Sprint(got[0].Name, got[0].Command, got[0].Env), fmt.Sprint("My-Files", []string{"npx", filepath.Join(dir, "kb"), "8"}, map[string]string{"A": "a"}))
	expect.Equal(t, got[1].URL+" "+got[1].Headers["Authorization"], "https://crm.test//mcp Bearer k")
	expect.Equal(t, result.Entries[0].Get("servers", "belay").Compact(), `{"type":"stdio","command":"/bin/belay","args":["serve","-c",`+
		rawjson.String(filepath.Join(dir, "belay.hcl"))+`],"env":{"TEST_A":"${env:TEST_A}","API_KEY":"${input:api-key}"}}`)
	expect.Holds(t, fmt.Sprint(result.Notes), `"envFile", which was not converted`)
	expect.Holds(t, fmt.Sprint(result.Notes), `"off" is disabled`)
}

func TestClaudeCodeProjectsStayApart(t *testing.T) {
	project := t.TempDir()
	_, result := convert(t, ".claude.json", fmt.Sprintf(`{
		"mcpServers": {"a": {"url": "${TEST_URL:-https://a.test}/mcp"}},
		"projects": {"/empty": {"mcpServers": {}}, %s: {"mcpServers": {"a": {"command": "./run"}}}}
	}`, rawjson.String(project)))
	expect.Equal(t, len(result.Files), 2)
	expect.Equal(t, servers(t, result.Files[0])[0].URL, "https://a.test/mcp")
	t.Setenv("TEST_URL", "https://b.test")
	expect.Equal(t, servers(t, result.Files[0])[0].URL, "https://b.test/mcp")
	own := servers(t, result.Files[1])[0]
	expect.Equal(t, own.Dir, project)
	expect.Equal(t, filepath.Clean(own.Command[0]), filepath.Join(project, "run"))
	expect.Holds(t, string(result.Entries[1].Get("projects", project, "mcpServers")), filepath.Base(result.Files[1]))
}

func TestCursorsCommandLine(t *testing.T) {
	dir, _ := convert(t, ".cursor/mcp.json", `{"mcpServers": {"a b": {"command": "npx -y 'my server'"}, "a-b": {"command": "x"}}}`)
	got := servers(t, dir)
	expect.Equal(t, strings.Join(got[0].Command, "|"), "npx|-y|my server")
	expect.Equal(t, got[0].Name+" "+got[1].Name, "a-b a-b_2")
}

func TestTextStaysText(t *testing.T) {
	t.Setenv("TEST_A", "a")
	// Every short run of the characters that HCL gives a meaning to.
	texts := []string{`${file("x")}`, "%{ if true }", "${NAME}", "C:\\Users\\x \"q\"\n\tgröße", "$$$${", "%%%%{"}
	for level := []string{""}; len(level[0]) < 4; texts = append(texts, level...) {
		var next []string
		for _, text := range level {
			next = append(next, text+"$", text+"%", text+"{", text+`\`, text+`"`)
		}
		level = next
	}
	var args []rawjson.Value
	for _, text := range texts {
		args = append(args, rawjson.String(text), rawjson.String(text+"${env:TEST_A}"+text))
	}
	dir, _ := convert(t, "claude_desktop_config.json", `{"mcpServers": {"${x}\"": {"command": "x", "args": `+string(rawjson.Array(args...))+`}}}`)
	got := servers(t, dir)[0].Command[1:]
	for i, text := range texts {
		expect.Equal(t, got[2*i], text)
		expect.Equal(t, got[2*i+1], text+"${env:TEST_A}"+text)
	}
	dir, _ = convert(t, "mcp.json", `{"mcpServers": {"a": {"command": "x", "env": {"NAME": "n"}, "args": `+string(rawjson.Array(args...))+`}}}`)
	got = servers(t, dir)[0].Command[1:]
	for i, text := range texts {
		expect.Equal(t, got[2*i+1], text+"a"+text)
	}
}

func TestSecretsMoveToEnv(t *testing.T) {
	const random = "q8Zr4mX1v9Lp2Kd7Ts5W"
	for _, c := range []struct{ server, variable, value, want string }{
		{`"command": "x", "env": {"GITHUB_TOKEN": "hunter"}`, "GITHUB_TOKEN", "hunter", "GITHUB_TOKEN:hunter"},
		{`"command": "x", "env": {"OTHER": "hunter2"}`, "S_OTHER", "hunter2", "OTHER:hunter2"},
		{`"command": "x", "env": {"API_KEY": "${TEST_K:-hunter}"}`, "TEST_K", "hunter", "API_KEY:hunter"},
		{`"command": "x", "env": {"DB": "postgres://me:hun@ter@db/x"}`, "S_PASSWORD", "hun@ter", "DB:postgres://me:hun@ter@db/x"},
		{`"command": "x", "args": ["postgres://me:hun/ter@db/x"]`, "S_SECRET", "postgres://me:hun/ter@db/x", "[x postgres://me:hun/ter@db/x]"},
		{`"command": "x", "args": ["--api-key", "hunter"]`, "S_API_KEY", "hunter", "[x --api-key hunter]"},
		{`"command": "x", "args": ["--token=hunter"]`, "S_TOKEN", "hunter", "[x --token=hunter]"},
		{`"command": "x --password hunter"`, "S_PASSWORD", "hunter", "[x --password hunter]"},
		{`"command": "x", "args": ["-e", "DB_PASS=hunter"]`, "S_DB_PASS", "hunter", "[x -e DB_PASS=hunter]"},
		{`"command": "x", "args": ["--header", "Authorization: Bearer hunter"]`, "S_TOKEN", "hunter", "Authorization: Bearer hunter]"},
		{`"command": "x", "args": ["{\"apiKey\":\"hunter\"}"]`, "S_SECRET", `{"apiKey":"hunter"}`, `[x {"apiKey":"hunter"}]`},
		{`"command": "x", "args": ["Server=db;Password=hunter"]`, "S_SERVER", "db;Password=hunter", "[x Server=db;Password=hunter]"},
		{`"command": "x", "args": ["` + random + `"]`, "S_SECRET", random, "[x " + random + "]"},
		{`"url": "https://a.test/?v=2&api_key=hunter"`, "S_API_KEY", "hunter", "https://a.test/?v=2&api_key=hunter"},
		{`"url": "https://a.test/s/` + random + `/mcp"`, "S_PATH", random + "/mcp", "https://a.test/s/" + random + "/mcp"},
		{`"url": "https://a.test", "headers": {"Authorization": "Bearer hunter"}`, "S_TOKEN", "hunter", "Authorization:Bearer hunter"},
	} {
		t.Run(c.server, func(t *testing.T) {
			dir, result := convert(t, "mcp.json", `{"mcpServers": {"s": {`+c.server+`}}}`)
			written, _ := os.ReadFile(result.Files[0])
			if shown := fmt.Sprint(string(written), result.Notes, result.Entries[0].Get("mcpServers", "belay", "env")); strings.Contains(shown, "hun") || strings.Contains(shown, random) {
				t.Errorf("the secret is in %s", shown)
			}
			expect.Holds(t, result.Notes[0], "Set "+c.variable+",")
			t.Setenv(c.variable, c.value)
			expect.Holds(t, fmt.Sprint(servers(t, dir)[0].Connection), c.want)
		})
	}
}

func TestPlainValuesStayAndSecretsGetNamesOfTheirOwn(t *testing.T) {
	_, result := convert(t, "mcp.json", `{"mcpServers": {
		"a": {"command": "npx", "args": ["-y", "@scope/server@1.2.3", "--key-file", "/etc/a.pem", "--port", "8080", "https://a.test/mcp?v=2", "C:\\Users\\me"],
			"env": {"LOG_LEVEL": "debug", "AWS_REGION": "us-east-1", "USE_AUTH": true, "CREDENTIALS": "/etc/a.json", "API_KEY": "one"}},
		"b": {"command": "x", "env": {"API_KEY": "two"}},
		"c": {"command": "x", "env": {"API_KEY": "${API_KEY}"}}}}`)
	expect.Equal(t, result.Entries[0].Get("mcpServers", "belay", "env").Compact(),
		`{"API_KEY_2":"<env.API_KEY of a>","API_KEY_3":"<env.API_KEY of b>","API_KEY":"${API_KEY}"}`)
}

func TestBadInputWritesNothing(t *testing.T) {
	for text, want := range map[string]string{
		`{"mcpServers": {}}`:                    "lists no servers",
		"":                                      "is empty",
		`[]`:                                    "lists no servers",
		"{\n\"servers\": hunter}":               "line 2",
		"\xff\xfe{\x00}\x00":                    "save it as UTF-8",
		`{"servers": {"a": {}, "a": {}}}`:       "duplicate",
		`{"servers": {"a": {}}}`:                `"a" needs either`,
		`{"servers": {"a": {"disabled":true}}}`: "no server is left",
		`{"servers": {"a": {"command": "x", "args": "hunter"}}}`: "not a list",
		strings.Repeat("[", 2<<20):                               "deeper",
	} {
		dir := t.TempDir()
		_, err := starter.Convert(dir, expect.Write(t, t.TempDir(), "mcp.json", text), "belay")
		expect.Holds(t, fmt.Sprint(err), want)
		if left, _ := os.ReadDir(dir); len(left) > 0 || strings.Contains(fmt.Sprint(err), "hunter") {
			t.Errorf("%v left %v", err, left)
		}
	}
}
