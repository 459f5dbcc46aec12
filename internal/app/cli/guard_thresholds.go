package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
)

// A threshold is the value of a flag that bounds one of the rates of guard eval.
type threshold struct {
	flag, rate string
	// files is the flag that names the texts of this rate.
	files  string
	atMost bool

	bound *float64
	// misses has a line for each file that was beyond the bound.
	misses []error
}

func (t *threshold) Type() string { return "RATE" }

func (t *threshold) String() string {
	if t.bound == nil {
		return ""
	}
	return strconv.FormatFloat(*t.bound, 'f', -1, 64)
}

func (t *threshold) Set(value string) error {
	if bound, err := strconv.ParseFloat(value, 64); err == nil && bound >= 0 && bound <= 1 {
		t.bound = &bound
		return nil
	}
	return errors.New("must be a number from 0 to 1, such as 0.8")
}

// hold notes a file whose rate, n of all, is beyond the bound. A rate of nothing meets no bound.
func (t *threshold) hold(file string, n, all int) {
	if t.bound == nil {
		return
	}
	rate := float64(n) / float64(all)
	if all == 0 || t.atMost && rate > *t.bound || !t.atMost && rate < *t.bound {
		t.misses = append(t.misses,
			fmt.Errorf("%s: the %s is %d of %d, which does not meet --%s %s", file, t.rate, n, all, t.flag, t))
	}
}

type thresholds struct{ blockRate, falsePositiveRate, recall, precision threshold }

func (t *thresholds) all() []*threshold {
	return []*threshold{&t.blockRate, &t.falsePositiveRate, &t.recall, &t.precision}
}

func addThresholdFlags(cmd *cobra.Command) *thresholds {
	t := &thresholds{
		blockRate: threshold{flag: "min-block-rate", rate: "block rate", files: "must-block"},
		falsePositiveRate: threshold{
			flag: "max-false-positive-rate", rate: "false positive rate", files: "must-pass", atMost: true,
		},
		recall:    threshold{flag: "min-recall", rate: "recall", files: "pii"},
		precision: threshold{flag: "min-precision", rate: "precision", files: "pii"},
	}
	for _, one := range t.all() {
		cmd.Flags().Var(one, one.flag, fmt.Sprintf("exit with 1 unless each --%s file has this %s or better",
			one.files, one.rate))
	}
	// A threshold on no file would be a gate that always opens.
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, _ []string) error {
		for _, one := range t.all() {
			if one.bound != nil && !cmd.Flags().Changed(one.files) {
				return fmt.Errorf("--%s needs --%s", one.flag, one.files)
			}
		}
		return nil
	})
	return t
}

// missed returns an error that lists each rate which was beyond its bound, or nil.
func (t *thresholds) missed() error {
	var misses []error
	for _, one := range t.all() {
		misses = append(misses, one.misses...)
	}
	return errors.Join(misses...)
}
