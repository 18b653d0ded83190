package codemode

import (
	_ "embed"
	"errors"
	"sync"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"modernc.org/quickjs"
)

//go:embed prelude.js
var prelude string

// engine is a QuickJS runtime that runs one script and is then closed. It has no
// module loader and none of QuickJS's system modules. Only halt may be called while
// another goroutine uses it.
type engine struct {
	vm      *quickjs.VM
	settler quickjs.Value
	// script is who the prelude's functions report to.
	script *script

	mu     sync.Mutex
	closed bool
	halts  int
}

func newEngine(memoryMB int) (*engine, error) {
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, err
	}
	e := &engine{vm: vm}
	err = errors.Join(
		vm.RegisterFunc("hostCall", func(tool, args string) int { return e.script.request(tool, rawjson.Value(args)) }, false),
		vm.RegisterFunc("hostPrint", func(line string) { e.script.print(line) }, false),
		vm.RegisterFunc("hostReturn", func(value string, defined bool) { e.script.returned(value, defined) }, false),
		vm.RegisterFunc("hostThrow", func(message, stack string) { e.script.threw(message, stack) }, false),
	)
	if err == nil {
		// Through eval the prelude is "<input>" in a stack, and the script alone "<eval>".
		e.settler, err = vm.CallValue("eval", prelude)
	}
	if err != nil {
		return nil, errors.Join(err, vm.Close())
	}
	vm.SetMemoryLimit(uintptr(memoryMB) << 20)
	vm.SetMaxStackSize(maxStack)
	return e, nil
}

// start runs a script until it waits. The code keeps its line numbers.
func (e *engine) start(code string) error {
	return e.eval("start(async function () {" + code + "\n})")
}

// settle resolves or rejects the promise of a call, and runs what waited for it.
func (e *engine) settle(r reply) error {
	if _, err := e.settler.Call(quickjs.UndefinedValue, r.id, r.kind, r.text); err != nil {
		return err
	}
	return e.runJobs()
}

// full reports whether the memory is used up.
func (e *engine) full() bool { return e.eval("new ArrayBuffer(1 << 16)") != nil }

func (e *engine) eval(source string) error {
	value, err := e.vm.EvalValue(source, quickjs.EvalGlobal)
	if err != nil {
		return err
	}
	value.Free()
	return e.runJobs()
}

func (e *engine) runJobs() error {
	for {
		// The library gives up after a million jobs, with an error that is no exception.
		n, err := e.vm.ExecutePendingJobs()
		if _, thrown := errors.AsType[*quickjs.Error](err); thrown || err == nil || n == 0 {
			return err
		}
	}
}

// patience is how many halts a loop gets to reach its next look for an interrupt.
const patience = 100

// halt makes the running code end. An async function turns an interrupt into a
// rejection and lets its caller go on, so the stack is taken away too: then a loop
// can start no such function, and meets the interrupt itself.
//
// QuickJS looks for the interrupt at every 10,000th call or jump, which in a loop may
// always be one that ignores it. So one later halt gives the stack back for a moment,
// and the count moves on.
func (e *engine) halt() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	if e.halts++; e.halts == patience {
		e.vm.SetMaxStackSize(maxStack)
	} else {
		e.vm.SetMaxStackSize(1)
	}
	e.vm.Interrupt()
}

func (e *engine) close() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.settler.Free()
	e.vm.Close()
}
