package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/pipeline"
)

func (a *app) cacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Save, restore or empty the cache mounts, or clear Layerproof's own cache",
		Args:  cobra.NoArgs,
		// Without a RunE, cobra would answer a misspelt subcommand with the help and exit code 0.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.cacheSaveCommand(), a.cacheRestoreCommand(), a.cacheDiscardCommand(), a.cacheClearCommand())
	return cmd
}

func (a *app) cacheSaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save DIR",
		Short: "Write what the project's cache mounts hold into a folder",
		Args:  argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			size, err := pipeline.SaveMounts(cmd.Context(), args[0], a.opts)
			if err != nil {
				return err
			}
			return a.printSize("saved", size)
		},
	}
	a.addBuildFlags(cmd)
	return cmd
}

func (a *app) cacheRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Fill the project's cache mounts from a folder that cache save wrote",
		Args:  argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			size, err := pipeline.RestoreMounts(cmd.Context(), args[0], a.opts)
			if err != nil {
				return err
			}
			return a.printSize("restored", size)
		},
	}
	a.addBuildFlags(cmd)
	return cmd
}

func (a *app) cacheDiscardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard",
		Short: "Empty the project's cache mounts",
		Args:  argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			size, err := pipeline.DiscardMounts(cmd.Context(), a.opts)
			if err != nil {
				return err
			}
			return a.printSize("discarded", size)
		},
	}
	a.addBuildFlags(cmd)
	return cmd
}

func (a *app) cacheClearCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clear",
		Short: "Empty Layerproof's own cache, and that of its private daemon or its container in Docker",
		Args:  argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			size, err := pipeline.ClearCache(cmd.Context(), a.opts)
			if err != nil {
				return err
			}
			return a.printSize("cleared the cache of Layerproof's own daemon, and sealed layers of", size)
		},
	}
	a.addEngineChoiceFlags(cmd)
	return cmd
}

func (a *app) printSize(done string, size int64) error {
	_, err := fmt.Fprintln(a.stdout, done, units.Bytes(size))
	return err
}
