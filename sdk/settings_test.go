package sdk

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

type settings struct {
	Env
	Max   int8                `hcl:"max"`
	Keep  time.Duration       `hcl:"keep" default:"1h"`
	Tags  map[string][]string `hcl:"tags,optional"`
	Ratio *float64            `hcl:"ratio"`
	Rules []struct {
		Name string `hcl:"name,label"`
		When Value  `hcl:"when,late"`
	} `hcl:"rule,block"`
	Servers []struct {
		Server
		Params map[string]rawjson.Value `hcl:"params,optional"`
	} `hcl:",servers"`
}

// wire turns JSON into a setting, in which "?" is unknown.
func wire(v rawjson.Value) *protocol.Value {
	switch {
	case v == `"?"`:
		return &protocol.Value{Kind: &protocol.Value_Unknown{Unknown: true}}
	case v.IsArray():
		list := new(protocol.Value_List)
		for element := range v.Elements() {
			list.Elements = append(list.Elements, wire(element))
		}
		return &protocol.Value{Kind: &protocol.Value_List_{List: list}}
	case v.IsObject():
		object := new(protocol.Value_Object)
		for name, member := range v.Members() {
			object.Fields = append(object.Fields, &protocol.Value_Field{Name: name, Value: wire(member)})
		}
		return &protocol.Value{Kind: &protocol.Value_Object_{Object: object}}
	}
	return &protocol.Value{Kind: &protocol.Value_Scalar{Scalar: v.Bytes()}}
}

// configure returns the diagnostics, each as "server:path: summary".
func configure(t *testing.T, own, allow rawjson.Value, setup func(settings) error) []string {
	t.Helper()
	s := &service[settings]{conn: newConn(hclog.NewNullLogger()), opened: make(chan struct{})}
	s.plugin.Setup = func(c settings) (Hooks, error) { return Hooks{}, setup(c) }
	close(s.opened)
	configured, err := s.Configure(t.Context(), &protocol.Configuration{Agent: "support", Settings: wire(own), Servers: []*protocol.Server{
		{Name: "crm", Allow: wire(allow), Claimed: wire(`{"params":{"a":[9007199254740995,1.10]}}`)}, {Name: "files"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, d := range configured.Diagnostics {
		all = append(all, fmt.Sprintf("%s:%s: %s", d.Server, strings.Join(d.Path, "."), d.Summary))
	}
	return all
}

func TestTheStructIsTheSchema(t *testing.T) {
	want := new(protocol.Description)
	if err := prototext.Unmarshal([]byte(`settings {
		attributes { name: "max" type: "number" required: true }
		attributes { name: "keep" type: "duration" default: "1h" }
		attributes { name: "tags" type: "map(list(string))" }
		attributes { name: "ratio" type: "number" }
		blocks { name: "rule" labels: "name" schema { attributes { name: "when" type: "any" required: true late: true } } }
	} claims { name: "params" type: "any" }`), want); err != nil {
		t.Fatal(err)
	}
	if got, err := describe(reflect.TypeFor[settings]()); !proto.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAStructThatIsNoSchemaIsRefused(t *testing.T) {
	type loop struct {
		Inner []loop `hcl:"inner,block"`
	}
	for want, schema := range map[string]reflect.Type{
		"must be structs": reflect.TypeFor[string](),
		"contains itself": reflect.TypeFor[loop](),
		"must be an sdk.Value": reflect.TypeFor[struct {
			A string `hcl:"a,late"`
		}](),
		`the option "optinal"`: reflect.TypeFor[struct {
			A string `hcl:"a,optinal"`
		}](),
		"cannot be a chan int": reflect.TypeFor[struct {
			A chan int `hcl:"a"`
		}](),
	} {
		if _, err := describe(schema); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSettingsAreDecoded(t *testing.T) {
	var got string
	configure(t, `{"max":3,"keep":"90s","tags":{"a":["b"]},"ratio":null,"rule":[{"name":"r","when":{"x":[true]}}]}`, `[]`, func(c settings) error {
		crm, files := c.Servers[0], c.Servers[1]
		got = fmt.Sprintln(c.Agent, c.Max, c.Keep, c.Tags, c.Ratio, c.Rules[0].Name, c.Rules[0].When.JSON(), crm.Params, crm.Allows("a"), files.Allows("a"))
		return nil
	})
	if want := `support 3 1m30s map[a:[b]] <nil> r {"x":[true]} map[a:[9007199254740995,1.10]] false true` + "\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestMistakesKeepTheirPlace(t *testing.T) {
	complain := func(c settings) error {
		return errors.Join(At("max").Errorf("low"), errors.New("vague"),
			fmt.Errorf("wrapped: %w", errors.Join(At("tags").Errorf("odd"), c.Servers[0].At("allow").Errorf("empty"))))
	}
	for _, test := range []struct {
		name       string
		own, allow rawjson.Value
		want       []string
	}{
		{"all are reported", `{"max":0}`, `[]`, []string{":max: low", ":: vague", ":tags: odd", "crm:allow: empty"}},
		{"an unknown value excuses its own", `{"max":"?"}`, `"?"`, []string{":tags: odd"}},
		{"and that of its collection", `{"max":0,"tags":{"a":["?"]}}`, `[]`, []string{":max: low", "crm:allow: empty"}},
		{"values that do not fit", `{"max":1.5,"keep":"soon","tags":{"a":[null]}}`, `[]`, []string{
			":max: The value must be a whole number", `:keep: The value must be a duration, such as "30s"`, ":tags.a.0: The value must be a string",
		}},
		{"a number out of range", `{"max":300}`, `[]`, []string{":max: The value must be closer to zero"}},
	} {
		if got := configure(t, test.own, test.allow, complain); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestSetupCannotWaitForTheHost(t *testing.T) {
	got := configure(t, `{}`, `[]`, func(c settings) error { return c.State.Delete(t.Context(), "key") })
	if len(got) != 1 || !strings.Contains(got[0], "before Setup has returned") {
		t.Errorf("got %q", got)
	}
}
