package invoke

import (
	"context"

	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/project/config"
)

// Form returns a tool's form. It fails only if the schema of the arguments cannot be had.
func (v *Invoker) Form(ctx context.Context, project *config.Project, tool *config.Tool) (offered.Form, error) {
	form, err := offered.Describe(ctx, v.Pool, project, v.contracts.Over(ctx, project.Contracts), tool)
	if form.Arguments == nil && tool.Input == config.InputArguments {
		return form, err
	}
	return form, nil
}
