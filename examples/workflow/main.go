// Command workflow is a sluice binary with a shop's returns desk in it.
package main

import (
	"log/slog"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/examples/workflow/returns"
)

func main() {
	sluice.Main(
		sluice.Workflow("returns", returns.Handle),
		sluice.Generator("memo", returns.Memo),
		sluice.App[returns.Settings]("shop"),
		sluice.Middleware(returns.Logging(slog.Default())),
	)
}
