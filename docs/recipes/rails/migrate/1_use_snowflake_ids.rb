class UseSnowflakeIds < ActiveRecord::Migration[6.1]
  def up
    create_table(:notes, id: :bigint, default: -> { "snowflake_next()" }) { |t| t.text :body }

    create_table(:orders) { |t| t.text :item } # stands in for a table that exists
    execute "SELECT snowflake_convert('orders', 'id')"
  end
end
