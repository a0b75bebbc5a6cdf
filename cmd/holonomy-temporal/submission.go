package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/adapters/temporal"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
)

// A submission is what the commands that start a workflow share.
type submission struct {
	*cli
	opts   temporal.SubmitOptions
	asJSON bool
	// workflowID is set once the server has the workflow.
	workflowID string
}

type action = func(command *cobra.Command, args []string) error

func (s *submission) flags(command *cobra.Command) {
	command.Flags().BoolVar(&s.asJSON, "json", false, "print the summary as JSON on standard output")
	command.Flags().DurationVar(&s.opts.HeartbeatTimeout, "heartbeat-timeout", 30*time.Second,
		"give a worker's part to another once it is silent for this `DURATION`")
}

// run completes the options before it calls submit.
func (s *submission) run(submit action) action {
	return func(command *cobra.Command, args []string) error {
		if s.opts.HeartbeatTimeout < time.Second {
			return errors.New("--heartbeat-timeout is at least 1s")
		}
		s.started = true
		s.opts.TaskQueue = s.taskQueue
		s.opts.Started = func(id string) {
			s.workflowID = id
			console.Say(s.stderr, "Waiting for workflow %s on task queue %s", id, s.taskQueue)
		}
		return submit(command, args)
	}
}

// unlessLeftRunning tells an interrupted user how to stop the workflow.
func (s *submission) unlessLeftRunning(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && s.workflowID != "" {
		return fmt.Errorf("the run goes on; to stop it: temporal workflow cancel --workflow-id %s", s.workflowID)
	}
	return err
}
