"""The steps of publishing: delete revoked documents from every sink, send each shard's changes, and commit."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence

from schemas.codes import UsageError
from schemas.publishing import Change, Outcome, Publication, Sinks
from transforms.sinks.hbase import HBase
from transforms.sinks.selection import Selection, get_audience, read_visible_items, select_documents
from transforms.sinks.sink import Sink, SinkError, parse_fingerprint
from transforms.sinks.solr import Solr
from transforms.sinks.state import PublishState
from transforms.sinks.synchronizer import PublishBatch, StoredRows, Synchronizer, check_version, delete_in_batches
from transforms.store.output import Output

_RowsByDocument = dict[str, list[StoredRows]]


class Publisher:
    """The constructor validates `options` without connecting. The methods require the output to be locked.

    A sink's failure is recorded in its `Outcome`, so that the other sink is still published to.
    """

    def __init__(self, options: Sinks) -> None:
        if not options.has_sinks:
            raise UsageError("Specify a server with --solr or --hbase.")
        solr = [Solr(options)] if options.solr is not None else []
        self.has_password = any(sink.client.has_password for sink in solr)
        sinks: list[Sink] = [*solr, *([HBase(options)] if options.hbase is not None else [])]
        self._sinks = {sink.name: sink for sink in sinks}
        self._assume_public, self._dry_run = options.assume_public, options.dry_run
        self._sender = secrets.token_hex(6)

    def publish_output(self, output: Output) -> Publication:
        """Run all the steps in this process."""
        outcomes, batches_by_sink = self.plan_batches(output)
        outcomes += (self.send_batches(output, sink, batches) for sink, batches in batches_by_sink.items())
        return self.commit_sinks(output, outcomes)

    def revoke_documents(self, output: Output) -> Publication:
        """Run only the first step: delete the restricted and removed documents."""
        selection, state = select_documents(output, get_audience(self._assume_public)), PublishState(output)
        outcomes = [outcome for outcome, _ in self._revoke_from_all(selection, state)]
        return self._build_publication(state, outcomes)

    def plan_batches(self, output: Output) -> tuple[list[Outcome], dict[str, list[PublishBatch]]]:
        """Delete revoked documents. Return those outcomes, and the batches for each sink that has not failed."""
        audience, version = get_audience(self._assume_public), output.journal.read_snapshot_version()
        selection, state = select_documents(output, audience), PublishState(output)
        revocations = self._revoke_from_all(selection, state)
        documents, items = selection.documents, read_visible_items(output, audience, selection)
        outcomes, batches_by_sink = [outcome for outcome, _ in revocations], {}
        for name, stored in ((outcome.sink, stored) for outcome, stored in revocations if not outcome.failure):
            if not self._dry_run:
                try:
                    self._sinks[name].prepare_schema()
                except SinkError as error:
                    outcomes.append(Outcome(name, failure=str(error)))
                    continue
                check_version(output, version)
                # Written before any row is sent, so that a killed publish leaves no untracked rows.
                state.senders.append(self._sender)
                state.save_sink(name, self._assume_public, documents)
            shards: dict[str, PublishBatch] = {}
            for doc_id, (root_doc_id, shard, item_id) in documents.items():
                batch = shards.setdefault(shard, PublishBatch(shard, {}, {}, version))
                batch.documents[doc_id] = root_doc_id, stored.get(doc_id, [])
                if item_id in items:
                    batch.items[item_id] = items[item_id]
            batches_by_sink[name] = list(shards.values())
        return outcomes, batches_by_sink

    def send_batches(self, output: Output, sink: str, batches: Iterable[PublishBatch]) -> Outcome:
        return Synchronizer(output, self._sinks[sink], self._sender, self._dry_run).send_batches(batches)

    def commit_sinks(self, output: Output, partial_outcomes: Sequence[Outcome]) -> Publication:
        outcomes = []
        for name, sink in self._sinks.items():
            outcome = _merge_outcomes(name, [partial for partial in partial_outcomes if partial.sink == name])
            if outcome.rejected and not (outcome.sent or outcome.unchanged or outcome.failure):
                outcome = outcome._replace(failure=f"The server rejected every row. {outcome.rejected[0].reason}")
            try:
                if not self._dry_run and not outcome.failure:
                    sink.commit_changes()
            except SinkError as error:
                outcome = outcome._replace(failure=str(error))
            outcomes.append(outcome)
        return self._build_publication(PublishState(output), outcomes)

    def _build_publication(self, state: PublishState, outcomes: Sequence[Outcome]) -> Publication:
        cleared = [outcome.sink for outcome in outcomes if not outcome.failure and not self._dry_run]
        return Publication(tuple(outcomes), state.count_stale_documents(cleared), self._dry_run)

    def _revoke_from_all(self, selection: Selection, state: PublishState) -> list[tuple[Outcome, _RowsByDocument]]:
        """The state is saved last, so that a full disk cannot leave restricted text in either sink."""
        revocations = [self._revoke_from_sink(sink, selection, set(state.senders)) for sink in self._sinks.values()]
        for outcome, retained in revocations:
            has_revocations = set(state.get_doc_ids(outcome.sink)) - selection.documents.keys()
            if has_revocations and not outcome.failure and not self._dry_run:
                state.save_sink(outcome.sink, self._assume_public, retained)
        return revocations

    def _revoke_from_sink(self, sink: Sink, selection: Selection, senders: set[str]) -> tuple[Outcome, _RowsByDocument]:
        """Delete revoked documents and return the retained rows. Restricted rows are deleted whoever sent them."""
        revoked = []
        retained: _RowsByDocument = defaultdict(list)
        try:
            if not self._dry_run:
                sink.commit_changes()  # A killed publish may have left uncommitted rows, which are not listed.
            for text, rows in sink.count_fingerprints().items():
                if fingerprint := parse_fingerprint(text):
                    stored = StoredRows(fingerprint, rows, fingerprint.sender in senders)
                    if fingerprint.doc_id in selection.documents:
                        retained[fingerprint.doc_id].append(stored)
                    elif stored.is_from_this_output or fingerprint.root_doc_id in selection.restricted:
                        revoked.append(stored)
            if revoked and not self._dry_run:
                delete_in_batches(sink, [stored.fingerprint for stored in revoked])
                sink.commit_changes()
        except SinkError as error:
            return Outcome(sink.name, failure=str(error)), {}
        changes = tuple(
            Change("remove", fingerprint.doc_id, selection.restricted.get(fingerprint.doc_id, ""), row_count)
            for fingerprint, row_count, _ in (revoked if self._dry_run else ())
        )
        removed = sum(stored.row_count for stored in revoked)
        return Outcome(sink.name, removed=removed, unknown=selection.unknown_count, changes=changes), retained


def _merge_outcomes(sink: str, outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(
        sink,
        sent=sum(outcome.sent for outcome in outcomes),
        unchanged=sum(outcome.unchanged for outcome in outcomes),
        removed=sum(outcome.removed for outcome in outcomes),
        unknown=sum(outcome.unknown for outcome in outcomes),
        rejected=tuple(rejection for outcome in outcomes for rejection in outcome.rejected),
        failure=next((outcome.failure for outcome in outcomes if outcome.failure), ""),
        changes=tuple(change for outcome in outcomes for change in outcome.changes),
        example=next((outcome.example for outcome in outcomes if outcome.example), None),
    )
