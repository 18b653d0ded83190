package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// The columns have fixed widths, so that each case is printed as it ends.
const row = "%-26s %-10s %9s %9s %9s %9s %9s\n"

func printHeading(out io.Writer, suite string) {
	fmt.Fprintf(out, "\n"+row, strings.ToUpper(suite), "", "calls/s", "median", "p99", "CPU/call", "PSS")
}

func printOutcome(out io.Writer, o outcome) {
	name := o.name
	for _, e := range o.entrants {
		if e.err != nil {
			fmt.Fprintf(out, "%-26s %-10s FAILED: %s\n", name, e.name, strings.ReplaceAll(e.err.Error(), "\n", "\n    "))
		} else {
			fmt.Fprintf(out, row, name, e.name, amount(e.rate, ""), seconds(e.p50), seconds(e.p99), seconds(e.cpu), amount(e.pss/1e6, " MB"))
		}
		name = ""
	}
}

func printGoals(out io.Writer, outcomes []outcome) {
	gap := "\n"
	for _, o := range outcomes {
		g := o.goal
		if g == nil {
			continue
		}
		value, verdict := nan, "MISSED"
		if !g.relative || o.previous != nil {
			value = g.value(o)
		}
		switch {
		case math.IsNaN(value):
			verdict = "not measured"
		case g.at == least && value >= g.limit, g.at == most && value <= g.limit:
			verdict = "met"
		}
		fmt.Fprintf(out, "%s%-26s %-39s %8s  target: at %s %v%s, %s\n", gap, o.name, g.what, amount(value, g.unit), g.at, g.limit, g.unit, verdict)
		gap = ""
	}
}

// printRanking lists the cases by how many times as long as the direct path Belay takes, the worst first.
func printRanking(out io.Writer, outcomes []outcome) {
	distance := func(o outcome) float64 { return o.of(belay).p50 / o.of(direct).p50 }
	ranked := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return math.IsNaN(distance(o)) })
	if len(ranked) == 0 {
		return
	}
	slices.SortStableFunc(ranked, func(a, b outcome) int { return cmp.Compare(distance(b), distance(a)) })
	const row = "%-26s %10s %10s %12s\n"
	fmt.Fprintf(out, "\n"+row, "BELAY, WORST FIRST", "to direct", "added", "to baseline")
	for _, o := range ranked {
		fmt.Fprintf(out, row, o.name, amount(distance(o), "×"), seconds(o.of(belay).p50-o.of(direct).p50), amount(timeRatio(o), "×"))
	}
}

// amount shows about three digits, and a dash for what was not measured.
func amount(n float64, unit string) string {
	decimals := 2
	switch size := math.Abs(n); {
	case math.IsNaN(n):
		return "-"
	case size >= 100:
		decimals = 0
	case size >= 10:
		decimals = 1
	}
	return fmt.Sprintf("%.*f%s", decimals, n, unit)
}

func seconds(s float64) string {
	if math.Abs(s) < 1e-3 {
		return amount(s*1e6, " µs")
	}
	return amount(s*1e3, " ms")
}
