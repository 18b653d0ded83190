package main

import (
	"encoding/xml"
	"fmt"
	"maps"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/hashicorp/hcl/v2/hclparse"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		main()
		return
	}
	os.Exit(m.Run())
}

func briefly(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), append([]string{"-rounds=1", "-time=1ms"}, args...), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return strings.ReplaceAll(out.String(), "|", "")
}

func expect(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no %q in:\n%s", pattern, text)
		}
	}
}

func TestEveryTransportReachesTheServer(t *testing.T) {
	out := briefly(t, "-targets=direct,baseline", "-suite=transports,start-up")
	rows := regexp.MustCompile(`(direct|baseline) +[-\d.]+ +[\d.]+ [µm]s`).FindAllString(out, -1)
	if want := 2 * (len(suites["transports"]) + len(suites["start-up"])); len(rows) != want {
		t.Errorf("got %d rows, want %d:\n%s", len(rows), want, out)
	}
}

func TestTheBaselineRunsEveryHeadlineCase(t *testing.T) {
	out := briefly(t, "-targets=baseline")
	if rows := regexp.MustCompile(`baseline +\d`).FindAllString(out, -1); len(rows) != len(suites["headline"]) {
		t.Error(out)
	}
}

func TestBelayRunsACaseOfEachKind(t *testing.T) {
	cases := []string{"static token", "OIDC", "tracing", "list in code mode", "search 1,000 tools", "script of 10 calls",
		"validate", "tools", "call", "a turn of 10, 100 tools", "session list, 1,000 events"}
	out := briefly(t, "-targets=belay", "-suite=all", "-run=^("+strings.Join(cases, "|")+")$")
	for _, name := range cases {
		expect(t, out, name+` +belay +[-\d.]+ +[\d.]+ [µm]s`)
	}
}

func TestWrongAnswersFromBelayAreCaught(t *testing.T) {
	one := rawjson.Value(`{"content":[{"type":"text","text":` + string(calling(scenario{}, true, tool).receipt) + `}]}`)
	open := httptest.NewServer(upstream{})
	defer open.Close()
	s := stage{scenario: scenario{turns: 2, events: 1000}}
	for name, err := range map[string]error{
		"a script that lost a call": scripting(scenario{nested: 2}).check(one),
		"another tool found first":  searching().check(`{"content":[{"type":"text","text":"filler_1\nlookup"}]}`),
		"a catalog in plain view":   listing(scenario{codemode: true}, true).check(`{"tools":[{"name":"lookup"}]}`),
		"a run that lost a turn":    s.checkRun(`{"type":"result","result":` + one + "}\n" + `{"type":"end","text":"Done."}`),
		"no sessions":               s.checkSessions(`[]`),
		"no spans":                  new(sink).check(1),
		"no token asked for":        checkRefusal(t.Context(), open.URL),
	} {
		if err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestOtherGatewaysAreMeasuredCheckedAndDrawn(t *testing.T) {
	right := httptest.NewServer(upstream{catalog: `"tools":[{"name":"records_lookup"}]`})
	defer right.Close()
	wrong := httptest.NewServer(upstream{catalog: `"tools":[]`})
	defer wrong.Close()
	path := filepath.Join(t.TempDir(), "chart.svg")
	out := briefly(t, "-targets=direct", "-svg", path, "-gateway=name=<a>,url="+right.URL, "-gateway=name=b,url="+wrong.URL)
	expect(t, out, `<a> +\d`, `b +FAILED: want 1 tools`, `at least 2× +not measured`)

	svg, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Text []string `xml:"text"`
	}
	if err := xml.Unmarshal(svg, &drawn); err != nil {
		t.Fatal(err)
	}
	expect(t, strings.Join(drawn.Text, "|"), `32 clients.*\|direct\|[\d.]+\|<a>\|[\d.]+\|b\|failed`)
}

func TestEveryCaseIsWellFormedHCL(t *testing.T) {
	const program = `C:\odd ${name}\bench`
	for _, sc := range slices.Concat(slices.Collect(maps.Values(suites))...) {
		s := stage{bench: &bench{self: program}, scenario: sc, behind: []string{"http://127.0.0.1:1/mcp", program}, folder: t.TempDir()}
		if err := s.configure(); err != nil {
			t.Fatal(err)
		}
		if _, mistakes := hclparse.NewParser().ParseHCLFile(filepath.Join(s.folder, "bench.hcl")); mistakes != nil {
			t.Errorf("%s: %v", sc.name, mistakes)
		}
	}
}

func TestAGatewayMustBeOnLoopback(t *testing.T) {
	if _, err := parseGateway("name=a,url=http://gateway.invalid:80/mcp"); err == nil {
		t.Error("accepted")
	}
}

func TestAWrongResultIsCaught(t *testing.T) {
	for _, shape := range []shape{prose, image, deep} {
		w := calling(scenario{arguments: kib, result: kib, shape: shape}, true, tool)
		sent := rawjson.Value("{" + w.members + "}").Get("arguments")
		pinned := sent.With("scope", rawjson.String(pinnedScope))
		answer := func(arguments rawjson.Value) rawjson.Value {
			return rawjson.Value("{" + strings.Join(lookup(arguments), "") + "}")
		}
		if err := w.check(answer(pinned)); err != nil {
			t.Errorf("%q: %v", shape, err)
		}
		for name, result := range map[string]rawjson.Value{
			"no pin":        answer(sent),
			"another query": answer(pinned.With("query", `"other"`)),
			"cut short":     answer(pinned.With("bytes", "512")),
			"an error":      answer(pinned).With("isError", rawjson.True),
		} {
			if w.check(result) == nil {
				t.Errorf("%q: %s passed", shape, name)
			}
		}
	}
}

func TestEachCallNeedsExactlyOneEvent(t *testing.T) {
	for ids, right := range map[string]bool{"a b": true, "a": false, "a a": false, "a b b": false} {
		dir, lines := t.TempDir(), `{"method":"tools/list","outcome":"ok","call_id":"c"}`+"\n"
		for id := range strings.FieldsSeq(ids) {
			lines += fmt.Sprintf(`{"method":"tools/call","outcome":"ok","call_id":%q}`+"\n", id)
		}
		if err := os.CopyFS(dir, fstest.MapFS{"events/1.jsonl": {Data: []byte(lines)}}); err != nil {
			t.Fatal(err)
		}
		if err := checkEvents(dir, 2); (err == nil) != right {
			t.Errorf("%s: got %v", ids, err)
		}
	}
}

func TestGoalsAndRanking(t *testing.T) {
	took := func(s scenario, previous *outcome, p50 float64) outcome {
		return outcome{s, []*entrant{
			{target: target{name: direct}, figures: figures{p50: 1}},
			{target: target{name: baseline}, figures: figures{p50: 10, rate: 100}},
			{target: target{name: belay}, figures: figures{p50: p50, rate: 150}},
		}, previous}
	}
	first := took(scenario{name: "first", result: kib, goal: latency}, nil, 8)
	script := took(scenario{server: large, nested: 1}, nil, 1)
	outcomes := []outcome{
		first,
		took(scenario{name: "load", goal: throughput}, nil, 9),
		took(scenario{name: "hooks", hooks: 2, goal: perHook}, &first, 12),
		took(scenario{name: "large", result: 100 * kib, goal: linear}, &first, 8*13*13),
		took(scenario{name: "nested", server: large, nested: 10, goal: linear}, &script, 4),
		took(scenario{name: "alone", goal: linear}, nil, 2),
	}
	var out strings.Builder
	printGoals(&out, outcomes)
	printRanking(&out, outcomes)
	expect(t, out.String(), `first .* 0.80× .* met`, `load .* 1.50× .* MISSED`, `hooks .* 0.20× .* met`,
		`large .* 13.0× .* MISSED`, `nested .* 4.00× .* met`, `alone .* not measured`, `(?s)worst first.*\| large.*\| hooks.*\| load.*\| first.*\| alone`)
}

func TestUsageCountsChildrenButNotTheServer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	proxy, err := start(t.Context(), true, nil, self, "baseline", self, "upstream")
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.stop()
	if err := (&client{wire: newStdioWire(proxy)}).greet(); err != nil {
		t.Fatal(err)
	}
	if got, want := tree(os.Getpid()), []int{os.Getpid(), proxy.pid}; !slices.Equal(got, want) {
		t.Errorf("got processes %v, want %v", got, want)
	}
	if cpu, pss := usage(proxy.pid); math.IsNaN(cpu+pss) || pss < mib {
		t.Errorf("got %v seconds and %v bytes", cpu, pss)
	}
}
