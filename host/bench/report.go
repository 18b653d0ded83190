package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// A table is in Markdown. Its columns have fixed widths, so that each case is
// printed as it ends; a negative one is aligned to the left.
type table []int

var (
	figureTable  = table{-26, -8, 8, 9, 9, 9, 8}
	goalTable    = table{-26, -38, 8, -15, -12}
	rankingTable = table{-26, 9, 9, 11}
)

func (t table) row(out io.Writer, cells ...string) {
	for i, width := range t {
		fmt.Fprintf(out, "| %*s ", width, cells[i])
	}
	fmt.Fprintln(out, "|")
}

func (t table) head(out io.Writer, titles ...string) {
	var rules []string
	for _, width := range t {
		if width < 0 {
			rules = append(rules, strings.Repeat("-", -width))
		} else {
			rules = append(rules, strings.Repeat("-", width-1)+":")
		}
	}
	fmt.Fprintln(out)
	t.row(out, titles...)
	t.row(out, rules...)
}

func printHeading(out io.Writer, suite string, length time.Duration) {
	fmt.Fprintf(out, "\n### %s, in rounds of %v\n", strings.ToUpper(suite[:1])+suite[1:], length)
	figureTable.head(out, "Case", "Through", "Calls/s", "Median", "p99", "CPU/call", "PSS")
}

func printOutcome(out io.Writer, o outcome) {
	name := o.name
	for _, e := range o.entrants {
		if e.err != nil {
			figureTable.row(out, name, e.name, "FAILED", "", "", "", "")
		} else {
			figureTable.row(out, name, e.name, amount(e.rate, ""), seconds(e.p50), seconds(e.p99), seconds(e.cpu), amount(e.pss/1e6, " MB"))
		}
		name = ""
	}
}

func printFailures(out io.Writer, outcomes []outcome) {
	for _, o := range outcomes {
		for _, e := range o.entrants {
			if e.err != nil {
				fmt.Fprintf(out, "\n    %s: %s FAILED: %s\n", o.name, e.name, strings.ReplaceAll(e.err.Error(), "\n", "\n    "))
			}
		}
	}
}

func printGoals(out io.Writer, outcomes []outcome) {
	if slices.ContainsFunc(outcomes, func(o outcome) bool { return o.goal != nil }) {
		goalTable.head(out, "Case", "Measure", "Belay", "Target", "Verdict")
	}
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
		goalTable.row(out, o.name, g.what, amount(value, g.unit), fmt.Sprintf("at %s %v%s", g.at, g.limit, g.unit), verdict)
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
	fmt.Fprintln(out, "\n### Belay's median time, the worst first")
	rankingTable.head(out, "Case", "To direct", "Added", "To baseline")
	for _, o := range ranked {
		rankingTable.row(out, o.name, amount(distance(o), "×"), seconds(o.of(belay).p50-o.of(direct).p50), amount(timeRatio(o), "×"))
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
