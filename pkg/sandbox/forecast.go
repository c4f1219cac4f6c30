package sandbox

import (
	"math"
	"reflect"
	"strings"
)

// cost is an upper bound on one call. Floats cannot overflow into a small number.
type cost struct{ bytes, steps float64 }

// forecast predicts the cost of a call from its arguments, which have been measured.
type forecast func(args []reflect.Value) cost

// forecasts is keyed by function names, separated by spaces.
var forecasts = map[string]forecast{
	"repeat": func(a []reflect.Value) cost { return cost{bytes: number(a[0]) * length(a[1])} },
	"indent nindent": func(a []reflect.Value) cost {
		return cost{bytes: length(a[1]) + number(a[0])*(count(a[1], "\n")+1)}
	},
	"replace": func(a []reflect.Value) cost { return cost{bytes: count(a[2], a[0].String()) * length(a[1])} },
	"join":    func(a []reflect.Value) cost { return cost{bytes: length(a[0]) * length(a[1])} },
	"wrapWith": func(a []reflect.Value) cost {
		return cost{bytes: 2 * length(a[2]) / max(number(a[0]), 1) * length(a[1])}
	},
	"printf": forecastPrintf,

	"split splitList": func(a []reflect.Value) cost { return cost{bytes: count(a[1], a[0].String()) * elementBytes} },
	"splitn":          func(a []reflect.Value) cost { return cost{bytes: count(a[2], a[0].String()) * elementBytes} },
	"fromJson": func(a []reflect.Value) cost {
		return cost{bytes: (count(a[0], ",")+count(a[0], "["))*elementBytes + count(a[0], "{")*entryBytes}
	},
	"chunk": func(a []reflect.Value) cost { return cost{bytes: length(a[1]) * elementBytes} },

	"until":     func(a []reflect.Value) cost { return sequence(0, number(a[0]), 1) },
	"untilStep": func(a []reflect.Value) cost { return sequence(number(a[0]), number(a[1]), number(a[2])) },
	"seq":       forecastSeq,

	// These compare everything with everything.
	"uniq":    func(a []reflect.Value) cost { return cost{steps: length(a[0]) * size(a[0]) / bytesPerStep / 2} },
	"without": func(a []reflect.Value) cost { return cost{steps: float64(len(a)) * size(a[0]) / elementBytes} },
	"trimAll trimall": func(a []reflect.Value) cost {
		return cost{steps: length(a[0]) * length(a[1]) / (bytesPerStep * bytesPerStep)}
	},
	"addf subf mulf divf": func(a []reflect.Value) cost { return cost{steps: float64(len(a) * len(a) * callSteps)} },

	// The encoder holds an event for every value until it is done.
	"toYaml": func(a []reflect.Value) cost { return cost{bytes: 2.5 * size(a[0]), steps: size(a[0]) / 4} },

	// These take far longer for each byte than copying does.
	"deepCopy shuffle":     func(a []reflect.Value) cost { return cost{steps: size(a[0]) / 4} },
	"semver semverCompare": func(a []reflect.Value) cost { return cost{steps: 4 * (length(a[0]) + length(a[len(a)-1]))} },
	"randAlpha randAlphaNum randAscii randNumeric": func(a []reflect.Value) cost {
		return cost{bytes: number(a[0]), steps: 20 * number(a[0])}
	},
	"randBytes": func(a []reflect.Value) cost { return cost{bytes: number(a[0])} },

	"regexMatch regexFind":                   forecastRegexp(firstMatch),
	"regexFindAll regexSplit":                forecastRegexp(allMatches),
	"regexReplaceAll regexReplaceAllLiteral": forecastRegexp(replaceMatches),

	"genPrivateKey":                  forecastKey,
	"bcrypt htpasswd derivePassword": func([]reflect.Value) cost { return cost{steps: MaxSteps / 50} },
	"genCA genSelfSignedCert genSignedCert": func(a []reflect.Value) cost {
		return cost{steps: MaxSteps/50 + signingSteps(a)}
	},
	"genCAWithKey genSelfSignedCertWithKey genSignedCertWithKey buildCustomCert": func(a []reflect.Value) cost {
		return cost{steps: signingSteps(a)}
	},
}

func number(v reflect.Value) float64 { return float64(v.Int()) }

func count(v reflect.Value, part string) float64 { return float64(strings.Count(v.String(), part)) }

func length(v reflect.Value) float64 {
	if v = concrete(v); v.Kind() == reflect.String || v.Kind() == reflect.Slice {
		return float64(v.Len())
	}
	return 1
}

func size(v reflect.Value) float64 {
	bytes, _ := measure(v)
	return float64(bytes)
}

func sequence(start, stop, step float64) cost {
	// Near the ends of int, Sprig's counter wraps around and never arrives.
	if max(math.Abs(start), math.Abs(stop), math.Abs(step)) > 1<<53 {
		return cost{bytes: math.Inf(1)}
	}
	if step == 0 {
		return cost{}
	}
	return cost{bytes: math.Abs((stop-start)/step) * elementBytes}
}

func forecastSeq(a []reflect.Value) cost {
	switch len(a) {
	case 1:
		return sequence(1, number(a[0]), 1)
	case 2:
		return sequence(number(a[0]), number(a[1]), 1)
	case 3:
		return sequence(number(a[0]), number(a[2]), number(a[1]))
	default:
		return cost{}
	}
}

func forecastKey(a []reflect.Value) cost {
	switch a[0].String() {
	case "", "rsa":
		return cost{steps: MaxSteps / 8}
	case "dsa":
		return cost{steps: MaxSteps / 2}
	default:
		return cost{steps: MaxSteps / 10_000}
	}
}

// signingSteps allows for a key among the arguments. RSA's time grows with the cube of its size.
func signingSteps(a []reflect.Value) float64 {
	const usualBytes = 2048
	largest := float64(usualBytes)
	for _, arg := range a {
		if arg.Kind() == reflect.Struct {
			arg = arg.FieldByName("Key")
		}
		if arg.Kind() == reflect.String {
			largest = max(largest, length(arg))
		}
	}
	ratio := largest / usualBytes
	return MaxSteps / 1000 * ratio * ratio * ratio
}

// forecastPrintf allows for widths, which pad every element of a list, and for
// argument indexes, which print one argument many times.
func forecastPrintf(a []reflect.Value) cost {
	var largest, largestInteger, elements float64 = 0, 0, 1
	for _, arg := range a[1:] {
		bytes := size(arg)
		largest = max(largest, bytes)
		if arg = concrete(arg); arg.CanInt() {
			largestInteger = max(largestInteger, math.Abs(number(arg)))
		} else if arg.CanUint() {
			largestInteger = max(largestInteger, float64(arg.Uint()))
		} else if arg.Kind() != reflect.String {
			elements = max(elements, 2*bytes/elementBytes)
		}
	}
	var total, width float64
	inVerb, indexed := false, false
	for _, c := range a[0].String() {
		if inVerb && '0' <= c && c <= '9' {
			width = 10*width + float64(c-'0')
			continue
		}
		total, width = total+width*elements, 0
		switch {
		case !inVerb:
			inVerb = c == '%'
		case c == '*':
			total += largestInteger * elements
		case c == '[':
			indexed = true
		case !strings.ContainsRune("+-# .]", c):
			inVerb = false
			if indexed {
				total += largest
			}
		}
	}
	return cost{bytes: total}
}
