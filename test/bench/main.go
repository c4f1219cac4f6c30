// Command bench measures the controller on a real API server, beside a baseline that makes
// the fewest writes that could do the job, and beside peers whose programs it is given.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
)

type options struct {
	runs            int
	controller, cli string
	shared          string
	scale           int
	profile         string
	kudo, kro       peer
}

// peer locates another controller's program and the folder of its CRDs.
type peer struct{ program, crds string }

var suites = []struct {
	name string
	run  func(context.Context, options, *table) error
}{
	{"burst", func(ctx context.Context, o options, t *table) error { return compareBursts(ctx, o, t, burst) }},
	{"gated", func(ctx context.Context, o options, t *table) error { return compareBursts(ctx, o, t, gated) }},
	{"idle", compareIdle},
	{"memory", compareMemory},
	{"scale", measureScale},
	{"wide", measureFeatures},
}

func main() {
	var o options
	flag.IntVar(&o.runs, "runs", 5, "how many alternating runs each median is taken from")
	flag.StringVar(&o.controller, "controller", "bin/controller", "the controller's program")
	flag.StringVar(&o.cli, "cli", "bin/kubectl-planwright", "the CLI's program")
	flag.StringVar(&o.shared, "packages", "", "a folder that holds the packages kafka and cassandra, for the suite wide")
	flag.IntVar(&o.scale, "scale", 10000, "the number of Instances in the suite scale")
	flag.StringVar(&o.profile, "profile", "", "a folder for CPU profiles of the controller and the API server during a burst, and a heap profile at scale")
	flag.StringVar(&o.kudo.program, "kudo", "", "KUDO's manager, which listens on port 443")
	flag.StringVar(&o.kudo.crds, "kudo-crds", "", "the folder of KUDO's CRDs")
	flag.StringVar(&o.kro.program, "kro", "", "kro's controller")
	flag.StringVar(&o.kro.crds, "kro-crds", "", "the folder of kro's CRDs")
	only := flag.String("only", "", "a regular expression that picks from the suites burst, gated, idle, memory, scale and wide")
	flag.Parse()

	if err := run(o, *only); err != nil {
		log.Fatal(err)
	}
}

func run(o options, only string) error {
	picked, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	for _, suite := range suites {
		if !picked.MatchString(suite.name) {
			continue
		}
		var results table
		if err := suite.run(ctx, o, &results); err != nil {
			return fmt.Errorf("suite %s: %w", suite.name, err)
		}
		fmt.Printf("\n%s\n\n%s", suite.name, &results)
	}
	return nil
}
