package main

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
)

// usage returns the CPU seconds and the proportional set size in bytes of a
// process's tree. Both are NaN where there is no /proc.
func usage(root int) (cpu, pss float64) {
	const ticksPerSecond = 100
	for _, pid := range tree(root) {
		fields := stat(pid)
		if len(fields) < 13 {
			return nan, nan
		}
		cpu += (number(fields[11]) + number(fields[12])) / ticksPerSecond // user and system
		_, rest, _ := strings.Cut(proc(pid, "smaps_rollup"), "\nPss:")
		kilobytes, _, _ := strings.Cut(rest, "kB")
		pss += number(kilobytes) * kib
	}
	return cpu, pss
}

// tree returns a process and its descendants, without any that is the server.
func tree(root int) []int {
	if root == 0 {
		return []int{root} // no process: the kernel's own would pass for its children
	}
	children := map[string][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if fields := stat(pid); len(fields) > 1 {
				children[fields[1]] = append(children[fields[1]], pid)
			}
		}
	}
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		for _, child := range children[strconv.Itoa(pids[i])] {
			if args := strings.Split(proc(child, "cmdline"), "\x00"); len(args) > 1 && args[1] != "upstream" {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// stat returns the fields after a process's name, which may hold spaces.
func stat(pid int) []string {
	text := proc(pid, "stat")
	return strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
}

func proc(pid int, file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	return string(text)
}

func number(text string) float64 {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return math.NaN()
	}
	return n
}
