package telemetry

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// wishes are what the variables say that the exporters do not read themselves.
type wishes struct {
	// protocol is empty if no traces are to be exported.
	protocol  string
	propagate bool
}

const (
	useMetrics = "metrics are served at /metrics by `belay serve --http`"
	useSession = `events go to OTLP with output = "otlp" in the session plugin's block`
)

// limited lists variables with the only values that Belay can follow.
var limited = []struct {
	name    string
	built   []string
	instead string
}{
	{"OTEL_TRACES_EXPORTER", []string{"otlp", "none"}, "use otlp or none"},
	{"OTEL_PROPAGATORS", []string{"tracecontext", "baggage", "none"}, "use tracecontext or none"},
	{"OTEL_METRICS_EXPORTER", []string{"none"}, useMetrics},
	{"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", nil, useMetrics},
	{"OTEL_LOGS_EXPORTER", []string{"none"}, useSession},
	{"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", nil, useSession},
	{"OTEL_CONFIG_FILE", nil, "use the OTEL_EXPORTER_OTLP_* variables"},
	{"OTEL_EXPERIMENTAL_CONFIG_FILE", nil, "use the OTEL_EXPORTER_OTLP_* variables"},
	{"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", []string{"false", "no_content"}, "spans never hold messages; the session plugin can capture them"},
}

// readEnvironment warns of what it cannot follow, and does not fail: the variables
// are often set for every program of a cluster. It quotes no value.
func readEnvironment(log hclog.Logger) wishes {
	if slices.Contains(words("OTEL_SDK_DISABLED"), "true") {
		return wishes{}
	}
	unbuilt := func(name, instead string) {
		log.Warn(name + " asks for what Belay does not have: " + instead)
	}
	for _, v := range limited {
		if slices.ContainsFunc(words(v.name), func(word string) bool { return !slices.Contains(v.built, word) }) {
			unbuilt(v.name, v.instead)
		}
	}

	exporters := words("OTEL_TRACES_EXPORTER")
	name, endpoint := otlpVariable("ENDPOINT")
	if !slices.Contains(exporters, "otlp") && (exporters != nil || endpoint == "") {
		return wishes{}
	}
	// The exporters would fall back on their default, and send spans elsewhere.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")) {
		log.Warn(name + " must be a URL such as http://collector:4318; no traces are exported")
		return wishes{}
	}
	name, protocol := otlpVariable("PROTOCOL")
	protocol = cmp.Or(strings.ToLower(protocol), "http/protobuf")
	if !slices.Contains([]string{"http/protobuf", "http/json", "grpc"}, protocol) {
		unbuilt(name, "use http/protobuf, http/json or grpc; no traces are exported")
		return wishes{}
	}
	propagators := words("OTEL_PROPAGATORS")
	return wishes{protocol, propagators == nil || slices.Contains(propagators, "tracecontext")}
}

// otlpVariable returns the variable for traces if that is set, or else the general one.
func otlpVariable(suffix string) (name, value string) {
	for _, name = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + suffix, "OTEL_EXPORTER_OTLP_" + suffix} {
		if value = strings.TrimSpace(os.Getenv(name)); value != "" {
			break
		}
	}
	return name, value
}

// words returns the items of a variable that is a list, or nil.
func words(name string) []string {
	return slices.Collect(strings.FieldsFuncSeq(strings.ToLower(os.Getenv(name)), func(r rune) bool { return r == ',' || r == ' ' }))
}
