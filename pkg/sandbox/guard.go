package sandbox

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// guard returns a function of the same type that runs f within the machine's limits.
func (m *machine) guard(name string, f function) any {
	typ := f.impl.Type()
	return reflect.MakeFunc(typ, func(args []reflect.Value) []reflect.Value {
		results, err := m.call(name, f, spread(typ, args))
		if err != nil {
			// Most functions have no error result. text/template turns this into one.
			panic(err)
		}
		return results
	}).Interface()
}

// spread unpacks the variadic arguments, which MakeFunc passes as one slice.
func spread(typ reflect.Type, args []reflect.Value) []reflect.Value {
	if !typ.IsVariadic() {
		return args
	}
	last := len(args) - 1
	all := append(make([]reflect.Value, 0, last+args[last].Len()), args[:last]...)
	for i := range args[last].Len() {
		all = append(all, args[last].Index(i))
	}
	return all
}

func (e *execution) call(name string, f function, args []reflect.Value) ([]reflect.Value, error) {
	if err := e.admit(f, args); err != nil {
		return nil, err
	}
	// What goes into `once` is drawn afresh. It is skipped when the template runs
	// again, and a later call would then take its turn and be handed the secret.
	if !f.random || len(e.pendingKeys) > 0 {
		return e.run(f, args)
	}
	key := e.nextDraw(name, args)
	if results, ok := e.drawn[key]; ok {
		return results, nil
	}
	results, err := e.run(f, args)
	if err != nil {
		return nil, err
	}
	e.drawn[key] = results
	return results, e.allocate(len(key.args) + 4*entryBytes)
}

func (e *execution) nextDraw(name string, args []reflect.Value) draw {
	if e.calls == nil {
		e.calls = map[call]int{}
	}
	if e.drawn == nil {
		e.drawn = map[draw][]reflect.Value{}
	}
	var text strings.Builder
	for _, arg := range args {
		fmt.Fprintf(&text, "%v\x00", arg)
	}
	c := call{name, text.String()}
	e.calls[c]++
	return draw{e.template, c, e.calls[c]}
}

// admit pays for reading the arguments, and refuses those too large to be read.
func (e *execution) admit(f function, args []reflect.Value) error {
	var r ruler
	for _, arg := range args {
		switch {
		case f.reach == deep || concrete(arg).Kind() == reflect.String:
			if err := r.add(arg, 0); err != nil {
				return err
			}
		case f.reach == shallow:
			if r.bytes += shallowSize(arg); r.bytes > MaxValueBytes {
				return errValue
			}
		}
	}
	return e.spend(callSteps + r.bytes/bytesPerStep)
}

// run calls the function if its forecast is affordable, and pays for the result.
func (e *execution) run(f function, args []reflect.Value) ([]reflect.Value, error) {
	if f.forecast != nil {
		expected := f.forecast(args)
		if expected.bytes > MaxValueBytes {
			return nil, errValue
		}
		if err := e.spend(int(min(max(expected.steps, 0), MaxSteps+1))); err != nil {
			return nil, err
		}
	}
	results, err := f.invoke(args)
	if err != nil {
		return nil, err
	}
	var size int
	switch {
	case f.reach == shallow:
		size = shallowSize(results[0])
	case f.reach == passing && f.mutates:
		size = entryBytes
	case f.reach == deep:
		if size, err = measure(results[0]); err != nil {
			return nil, err
		}
	}
	return results, e.allocate(size)
}

func (f function) invoke(args []reflect.Value) (results []reflect.Value, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = f.discreet(r)
		}
	}()
	if f.adapt != nil {
		for i, arg := range args {
			if adapted := f.adapt(i, arg.Interface()); adapted != nil {
				args[i] = reflect.ValueOf(adapted)
			}
		}
	}
	results = f.impl.Call(args)
	if len(results) == 2 && !results[1].IsNil() {
		return nil, f.discreet(results[1].Interface())
	}
	return results, nil
}

var errArgument = errors.New("an argument is malformed (it is not shown, since it may be secret)")

// advice is an error of one of our own functions, which quotes no argument.
type advice string

func (a advice) Error() string { return string(a) }

// discreet turns a function's error or panic into an error that quotes no argument.
func (f function) discreet(problem any) error {
	err, ok := problem.(error)
	if !ok {
		err = fmt.Errorf("%v", problem)
	}
	_, isFailure := errors.AsType[Failure](err)
	_, isAdvice := errors.AsType[advice](err)
	_, isRuntime := errors.AsType[runtime.Error](err)
	// Sprig's list functions say "Cannot push on type string" and the like.
	if f.extra || isFailure || isAdvice || isRuntime || strings.HasPrefix(err.Error(), "Cannot ") {
		return err
	}
	return errArgument
}
