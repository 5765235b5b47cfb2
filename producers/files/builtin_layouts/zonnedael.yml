name: Zonnedael
columns:
  starts_at: datetime
  import_wh: Klant*
has_title_case_ids: true
